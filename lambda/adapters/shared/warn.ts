const warned = new Set<string>();

/** For a fault in how the agent is set up, which every turn would report again. */
export function warnOnce(message: string): void {
  if (warned.has(message)) return;
  warned.add(message);
  console.warn(`a2a-cdk: ${message}`);
}

/** An error about the user's setup. The log drops an error's message, which could quote a caller, and keeps its `fix`. */
export function setupError(message: string): TypeError {
  return Object.assign(new TypeError(message), { fix: message });
}
