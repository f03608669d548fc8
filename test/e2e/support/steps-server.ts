// node --import tsx steps-server.ts DATA_DIR PORT serves the steps agent on the embedded stores, and prints its URL.
import { serve } from 'a2a-cdk/runtime';
import agent from './steps-agent.ts';

const [dataDir, port] = process.argv.slice(2);
console.log((await serve(agent, { dataDir, port: Number(port) })).url);
