import type { AgentEvent } from '../../core/contracts/invokable.ts';

/** Leaves out of a second look at a task, which starts with all of it so far, what the first look has given. */
export class News {
  #text = '';
  readonly #partCounts = new Map<string, number>();
  #isTextRepeated = false;
  #repeatedArtifacts = new Set<string>();

  startOver(): void {
    this.#isTextRepeated = true;
    this.#repeatedArtifacts = new Set(this.#partCounts.keys());
  }

  in(event: AgentEvent): AgentEvent[] {
    if (event.type === 'text') {
      const known = this.#isTextRepeated ? this.#text : undefined;
      this.#isTextRepeated = false;
      this.#text = event.replace ? event.text : this.#text + event.text;
      if (!known) return [event];
      if (!event.text.startsWith(known)) return [{ ...event, replace: true }];
      return event.text === known ? [] : [{ ...event, text: event.text.slice(known.length), replace: false }];
    }
    if (event.type !== 'artifact') return [event];
    const { artifactId, parts } = event.artifact;
    const known = this.#partCounts.get(artifactId) ?? 0;
    this.#partCounts.set(artifactId, parts.length + (event.append ? known : 0));
    if (!this.#repeatedArtifacts.delete(artifactId)) return [event];
    const artifact = { ...event.artifact, parts: parts.slice(known) };
    return parts.length > known ? [{ type: 'artifact', artifact, append: true }] : [];
  }
}
