/** Claude Sonnet 5.6, through its global inference profile. */
export const DEFAULT_MODEL_ID = 'global.anthropic.claude-sonnet-5-6';
/** The default of 0.1.0. Stacks and options that were written for it stay on it. */
export const PREVIOUS_DEFAULT_MODEL_ID = 'global.anthropic.claude-sonnet-4-6';
/** Names the model of an agent that names none. */
export const DEFAULT_MODEL_VARIABLE = 'A2A_DEFAULT_MODEL';
