import { DAY_MS } from '../core/clock.ts';

const KIB = 1024;
const MIB = 1024 * KIB;

/** A larger log entry goes to the file store. */
export const MAX_ENTRY_BYTES = 64 * KIB;
/** A larger raw or data part is served as a URL. Base64 included, it still fits in one event. */
export const MAX_INLINE_PART_BYTES = 2 * MIB;
export const MAX_FILE_BYTES = 100 * MIB;
/** The official clients refuse an event above 4 MiB. */
export const MAX_EVENT_BYTES = 3.5 * MIB;
/** Messages and artifacts of one task, files served as URLs apart. */
export const MAX_TASK_BYTES = 32 * MIB;
export const MAX_TASK_RECORDS = 2000;
export const MAX_PAGE_BYTES = 32 * MIB;
/** A stream on a paused task ends after this long without news. */
export const MAX_PAUSED_STREAM_MS = 45_000;
/** And so does a stream or a blocking call on a task that waits. */
export const MAX_WAITING_STREAM_MS = 60_000;
export const MAX_WEBHOOKS = 10;
export const MAX_REFERENCED_TASKS = 20;

/** A paused task's answer is let in beyond the first cap, since refusing it would end that task. */
export const MAX_WAITING_NEW_TASKS = 100;
export const MAX_WAITING_TURNS = 1000;
export const MAX_TRIES = 3;
/** Runs of one turn that an outage may cut short before they save any progress. Each may have paid for a model call. */
export const MAX_OUTAGES = 30;
/** Runs that an outage may cut short after that. What looks like progress may be only a counter. */
export const MAX_LATER_OUTAGES = 100;
export const MAX_TURN_AGE_MS = DAY_MS;
