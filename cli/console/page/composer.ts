import type { WirePart } from '../../../lambda/core/wire.ts';
import { dataUrlOf } from './content/parts.ts';
import { button, byId, h } from './dom.ts';
import { formatSize } from './format.ts';
import { notify } from './notice.ts';

/** What fits, as base64, in the server's 6 MiB request. */
const MAX_ATTACHED_BYTES = 4.5 * 1024 ** 2;

/** The message being written. It is cleared only once the agent has taken it. */
export class Composer {
  readonly #form = byId<HTMLFormElement>('composer');
  readonly #text = byId<HTMLTextAreaElement>('text');
  #attached: { size: number; part: WirePart }[] = [];
  #reading = Promise.resolve();

  /** `send` resolves to whether the agent took the message. */
  constructor(send: (parts: WirePart[]) => Promise<boolean>) {
    const picker = byId<HTMLInputElement>('files');
    const attach = (event: Event, files: FileList | null | undefined): void => {
      if (!files?.length) return;
      event.preventDefault();
      notify('');
      for (const file of files) this.#reading = this.#reading.then(() => this.#attach(file));
    };
    byId('attach').onclick = () => picker.click();
    picker.onchange = (event) => {
      attach(event, picker.files);
      picker.value = '';
    };
    // Text copied from an office program comes with a picture of itself.
    this.#text.onpaste = (event) => {
      if (!event.clipboardData?.getData('text/plain')) attach(event, event.clipboardData?.files);
    };
    document.ondragover = (event) => event.preventDefault();
    document.ondrop = (event) => attach(event, event.dataTransfer?.files);
    this.#text.onkeydown = (event) => {
      if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#form.requestSubmit();
    };
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      if (!this.#text.readOnly) void this.#submit(send);
    };
  }

  focus(text = this.#text.value): void {
    this.#text.value = text;
    this.#text.focus();
  }

  async #submit(send: (parts: WirePart[]) => Promise<boolean>): Promise<void> {
    this.#text.readOnly = true;
    await this.#reading;
    const { value: text } = this.#text;
    const attached = this.#attached;
    const parts = [...(text.trim() ? [{ text }] : []), ...attached.map(({ part }) => part)];
    if (parts.length > 0 && (await send(parts))) {
      this.#text.value = '';
      this.#keep(this.#attached.filter((each) => !attached.includes(each)));
    }
    this.#text.readOnly = false;
  }

  async #attach(file: File): Promise<void> {
    const { name, size, type } = file;
    const total = this.#attached.reduce((sum, each) => sum + each.size, size);
    if (total >= MAX_ATTACHED_BYTES) {
      return notify(
        `${name} was not attached. The files would total ${formatSize(total)}, and a message holds less than ${formatSize(MAX_ATTACHED_BYTES)}.`,
      );
    }
    const url = await dataUrlOf(file);
    if (url === undefined) return notify(`${name} could not be read. Attach files, not folders.`);
    const part = { raw: url.split(',')[1] ?? '', filename: name, mediaType: type || undefined };
    this.#keep([...this.#attached, { size, part }]);
  }

  #keep(attached: { size: number; part: WirePart }[]): void {
    this.#attached = attached;
    byId('attached').replaceChildren(
      ...attached.map((each) => {
        const { filename } = each.part;
        const remove = (): void => {
          this.#keep(attached.filter((other) => other !== each));
          notify('');
          this.focus();
        };
        return h(
          'li',
          'row',
          h('bdi', {}, filename),
          h('span', 'quiet', formatSize(each.size)),
          button('×', remove, { className: 'plain', ariaLabel: `Remove ${filename}` }),
        );
      }),
    );
  }
}
