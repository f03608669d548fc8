import type { Limits } from '../core/contracts/behavior.ts';
import { addUsage, type Usage } from '../core/contracts/model.ts';
import { TurnEnded } from '../core/errors.ts';
import { log } from '../telemetry/log.ts';

/** What a turn has spent. A sub-agent's spending also counts against each turn above it. */
export class Budget {
  readonly #spent: { steps: number; usage: Usage };
  readonly #limits: Required<Limits>;
  readonly #parent: Budget | undefined;

  constructor(spent: { steps: number; usage: Usage }, limits: Required<Limits>, parent?: Budget) {
    this.#spent = spent;
    this.#limits = limits;
    this.#parent = parent;
  }

  /** Counts a step before it starts, so that parallel sub-agents cannot overdraw. */
  takeStep(): void {
    if (this.#spent.steps >= this.#limits.steps)
      throw overBudget('steps', `${this.#limits.steps} model calls`);
    this.checkTokens();
    this.#parent?.takeStep();
    this.#spent.steps++;
  }

  /** A step's later attempts are billed too. */
  checkTokens(): void {
    const { inputTokens, outputTokens, cacheWriteTokens = 0 } = this.#spent.usage;
    const { tokens } = this.#limits;
    if (inputTokens + outputTokens + cacheWriteTokens >= tokens)
      throw overBudget('tokens', `${tokens} tokens`);
    this.#parent?.checkTokens();
  }

  spend(usage: Usage): void {
    this.#spent.usage = addUsage(this.#spent.usage, usage);
    this.#parent?.spend(usage);
  }
}

export function overBudget(name: keyof Limits, limit: string): TurnEnded {
  log.warn(`A turn reached limits.${name}, which is ${limit}`);
  return new TurnEnded('failed', [{ text: `The agent stopped at its limit of ${limit} for one turn.` }]);
}
