// Buttons that decide something for good. One decision brings up the next, often under the pointer, where the second
// half of a double click would land on it. So after a click they all wait until the pointer leaves that place, or time has passed.
import { h } from './dom.ts';

const MARGIN_PX = 6;
const HOLD_MS = 2000;

let isDeciding = false;
/** Where the button was that the pointer last clicked, while it may still be there. */
let resting: DOMRect | undefined;
let timer: ReturnType<typeof setTimeout> | undefined;

function paint(): void {
  for (const button of document.querySelectorAll('.decision'))
    button.ariaDisabled = String(isDeciding || resting !== undefined);
}

function release(): void {
  resting = undefined;
  paint();
}

function holdOn(): void {
  clearTimeout(timer);
  timer = setTimeout(release, HOLD_MS);
}

function releaseIfMoved({ clientX, clientY }: MouseEvent): void {
  if (!resting) return;
  const { left, right, top, bottom } = resting;
  if (Math.max(left - clientX, clientX - right, top - clientY, clientY - bottom) > MARGIN_PX) release();
}

document.addEventListener('pointermove', releaseIfMoved);

/** `decide` resolves once the server has answered. */
export function decisionButton(
  label: string,
  ariaLabel: string,
  decide: () => Promise<unknown>,
  className = '',
): HTMLElement {
  const onclick = async (event: MouseEvent): Promise<void> => {
    // A key press has no count of clicks.
    const byPointer = event.detail > 0;
    if (byPointer) releaseIfMoved(event);
    if (isDeciding || (byPointer && resting)) return;
    clearTimeout(timer);
    isDeciding = true;
    resting = byPointer ? (event.target as HTMLElement).getBoundingClientRect() : undefined;
    paint();
    await decide().finally(() => (isDeciding = false));
    holdOn();
    paint();
  };
  // The next decision may be slow to come up, and gets its whole time from then.
  if (resting) holdOn();
  const ariaDisabled = String(isDeciding || resting !== undefined);
  return h(
    'button',
    { type: 'button', className: `decision ${className}`, ariaLabel, ariaDisabled, onclick },
    label,
  );
}
