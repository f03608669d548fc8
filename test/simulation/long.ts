// npm run simulate -- [seeds] [first seed]
import { simulateMany } from './simulate.ts';

process.env.POWERTOOLS_LOG_LEVEL ??= 'SILENT';
const [count = 100_000, first = 0] = process.argv.slice(2).map(Number);
try {
  console.log(`${count} seeds from ${first} passed`, await simulateMany(first, count));
} catch (error: any) {
  if (count === 1) console.dir(error.story?.(), { depth: 12, breakLength: 400 });
  console.error(error.message);
  process.exitCode = 1;
}
