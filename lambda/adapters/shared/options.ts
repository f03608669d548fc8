import { setupError } from './warn.ts';

/** What every adapter takes. */
export interface AdapterOptions {
  /**
   * The framework's tools that may run again after a crash cut them short. For any other, the model is told that the
   * outcome is unknown. @default none
   */
  idempotent?: string[];
}

export function refuseUnknownOptions(owner: string, options: object, known: string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw setupError(`${owner} has no option ${unknown}. It takes ${known.join(', ')}.`);
}

/** `more` names the options that only this adapter takes. */
export function checkOptions(adapter: string, options: AdapterOptions, more: string[] = []): void {
  refuseUnknownOptions(adapter, options, ['idempotent', ...more]);
  const { idempotent = [] } = options;
  if (!Array.isArray(idempotent) || idempotent.some((name) => typeof name !== 'string'))
    throw setupError(`${adapter} takes a list of tool names as idempotent.`);
}
