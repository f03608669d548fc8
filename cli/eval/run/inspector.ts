// What a task did, which no A2A call tells. `dev` shows it to the task's caller, and a deployed agent to operators only.
import { A2AClientError } from '../../../lambda/client/errors.ts';
import { type Fields, fieldsOf, listOf } from '../../../lambda/client/loose-json.ts';
import type { CallerName } from '../../../lambda/core/contracts/task-event.ts';
import { isObject } from '../../../lambda/core/json-shape.ts';
import type { ErrorDetail, InspectedTask } from '../../../lambda/core/operators/replies.ts';
import { visibleJson, visibleWord } from '../../visible.ts';
import { CALLER_PATH, listedCallers, nameOf, queryOf } from '../../admin/operator.ts';
import { CliError, messageOf } from '../../exit.ts';
import { type Ask, notUnderstood } from '../../remote/routes.ts';

export interface Inspection extends Pick<InspectedTask, 'tries' | 'toolCalls' | 'waitsUntil'> {
  /** An operator is given `cause`, and `dev` gives `causes` and `fix`. */
  errors: (ErrorDetail & { causes?: string[]; fix?: string })[];
  /** From `dev`. */
  recordedSince?: string;
}

const WHAT_TO_DO =
  'Run the case against the entry or "a2a-cdk dev", or use a credential that the agent\'s access.operators admits.';

export class Inspector {
  readonly #asCaller: Ask;
  readonly #asOperator: Ask;
  /** Set once a route has refused, so that it is not asked again for each turn. */
  #isDeployed = false;
  #refusal: CliError | undefined;
  /** Every task of a run has the same one. */
  #caller: CallerName | undefined;

  /** Only `asCaller` names the end user, since an operator speaks for nobody. */
  constructor(asCaller: Ask, asOperator: Ask) {
    this.#asCaller = asCaller;
    this.#asOperator = asOperator;
  }

  /** Rejects with why the task cannot be inspected, and what to do. */
  async inspect(taskId: string, signal: AbortSignal): Promise<Inspection> {
    if (this.#refusal) throw this.#refusal;
    if (!this.#isDeployed) {
      try {
        const request = { name: 'InspectOwnTask', path: 'console/inspect', query: { task: taskId }, signal };
        return inspectionIn(await this.#asCaller(request));
      } catch (error) {
        if (!isRefusal(error)) throw error;
        this.#isDeployed = true;
      }
    }
    try {
      return inspectionIn(await this.#find(taskId, signal));
    } catch (cause) {
      if (!isRefusal(cause)) throw cause;
      const why =
        cause.code === 'unauthorized'
          ? `its operators' route refused the credential (${messageOf(cause).replace(/\.$/, '')})`
          : "it has no operators' routes";
      throw (this.#refusal = new CliError(`The agent is not under "a2a-cdk dev", and ${why}. ${WHAT_TO_DO}`, {
        cause,
      }));
    }
  }

  /** What a running task waits for, if it does and that can be seen. */
  async waitOf(taskId: string, signal: AbortSignal): Promise<string | undefined> {
    try {
      const { waitsUntil } = await this.inspect(taskId, signal);
      if (this.#isDeployed)
        return waitsUntil && `a sleep or a callback, until ${visibleWord(waitsUntil)} at the latest`;
      const { waits } = await this.#asCaller({
        name: 'ListWaits',
        path: 'console/insights',
        query: { task: taskId },
        signal,
      });
      const [first] = listOf(waits).map(fieldsOf);
      if (first?.kind === 'approval')
        return `an approver of the agent ${visibleWord(first.agent)}, and a case cannot decide that`;
      return (
        first &&
        `the ${visibleWord(first.kind)} ${visibleJson(first.name)}, until ${new Date(Number(first.until)).toISOString()} at the latest`
      );
    } catch {
      // It only adds to the message of a timeout.
      return undefined;
    }
  }

  /** A task is stored under its caller, and a credential does not say who that is. */
  async #find(taskId: string, signal: AbortSignal): Promise<Fields> {
    const ask: Ask = (request) => this.#asOperator({ ...request, signal });
    const path = `${CALLER_PATH}/tasks/${encodeURIComponent(taskId)}`;
    for await (const caller of this.#candidates(ask)) {
      try {
        const task = await ask({ name: 'InspectTask', path, query: queryOf(caller) });
        this.#caller = caller;
        return task;
      } catch (error) {
        if (!(error instanceof A2AClientError && error.reason === 'TASK_NOT_FOUND')) throw error;
      }
    }
    throw new CliError(`No caller that "a2a-cdk admin callers" lists has the task ${taskId}. Try again.`);
  }

  async *#candidates(ask: Ask): AsyncGenerator<CallerName> {
    if (this.#caller) yield this.#caller;
    for await (const listed of listedCallers(ask)) yield nameOf(listed);
  }
}

/** API Gateway answers an unknown route with 403, and other servers with 404 or a page of their own. */
function isRefusal(error: unknown): error is A2AClientError {
  return error instanceof A2AClientError && !error.retryable && error.reason !== 'TASK_NOT_FOUND';
}

function inspectionIn(answer: Fields): Inspection {
  const lists = [answer.tries, answer.toolCalls, answer.errors];
  if (lists.every((list) => Array.isArray(list) && list.every(isObject)))
    return answer as unknown as Inspection;
  throw notUnderstood("a task's details");
}
