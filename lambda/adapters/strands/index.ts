export type { AdapterOptions } from '../shared/options.ts';
export { fromStrands } from './from-strands.ts';
