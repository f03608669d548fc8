// One test file, since each would take seconds to load LangChain.
import './answers.ts';
import './interrupts.ts';
import './refusals.ts';
import './shapes.ts';
import './state.ts';
import './tutorials.ts';
