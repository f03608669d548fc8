// Other systems, which post to a callback's address and note what they were told.
import { Crashed, type World } from './world.ts';

export interface Posting {
  timeoutSeconds: number;
  /** When each post is first sent, from when the sender got the address. */
  postsAfterMs: number[];
}

export interface Attempt {
  /** The same on each attempt at one post. */
  body: string;
  from: number;
  until?: number;
  /** Absent if no reply came. */
  status?: number;
}

export class Sender {
  readonly url: string;
  readonly secret: string;
  readonly timeoutSeconds: number;
  readonly attempts: Attempt[] = [];
  readonly #world: World;

  constructor(world: World, url: string, { timeoutSeconds, postsAfterMs }: Posting) {
    this.#world = world;
    this.url = url;
    this.secret = url.split('/').at(-1)!;
    this.timeoutSeconds = timeoutSeconds;
    for (const [index, ms] of postsAfterMs.entries()) {
      world.relapse(ms);
      world.time.after(ms, () => void this.#post(`post ${index}`));
    }
  }

  /** Tries again after an error, though some senders give up. */
  async #post(body: string) {
    const { time, problems } = this.#world;
    for (let count = 0; count < 6; count++) {
      const attempt: Attempt = { body, from: time.now };
      this.attempts.push(attempt);
      try {
        const { status } = await this.#world.invoke((service) =>
          service.receiveCallback(this.secret, [Buffer.from(JSON.stringify(body))]),
        );
        Object.assign(attempt, { status, until: time.now });
        return;
      } catch (error: any) {
        if (!(error instanceof Crashed) && error.name !== 'StoreUnavailable')
          problems.push(`a sender got ${error.stack}`);
        if (time.chance(0.15)) return;
        await time.sleep(time.pick([50, 2000, 40_000]));
      }
    }
  }
}
