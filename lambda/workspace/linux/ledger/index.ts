export { amendCall, closeCall, openCall, readMachine } from './call-operations.ts';
export { readRanges, stagePieces } from './file-operations.ts';
