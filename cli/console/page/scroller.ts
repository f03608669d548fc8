const NEAR_END_PX = 40;

/** Keeps the end of a growing box in view, until the user scrolls up or selects some of it. */
export class Scroller {
  readonly #box: HTMLElement;
  #follows = true;

  constructor(box: HTMLElement) {
    this.#box = box;
    let lastTop = 0;
    box.onscroll = () => {
      const { scrollHeight, scrollTop, clientHeight } = box;
      if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.#follows = true;
      else if (scrollTop < lastTop) this.#follows = false;
      lastTop = scrollTop;
    };
    // An image has no height until it loads.
    box.addEventListener('load', () => this.follow(), true);
    new ResizeObserver(() => this.follow()).observe(box);
  }

  follow(): void {
    const selection = getSelection();
    const isSelecting = selection?.type === 'Range' && this.#box.contains(selection.anchorNode);
    if (this.#follows && !isSelecting) this.#box.scrollTop = this.#box.scrollHeight;
  }

  toEnd(): void {
    this.#follows = true;
    this.follow();
  }

  reveal(node: HTMLElement | null): void {
    this.#follows = this.#box.lastElementChild?.contains(node) ?? true;
    node?.scrollIntoView({ block: 'nearest' });
  }
}
