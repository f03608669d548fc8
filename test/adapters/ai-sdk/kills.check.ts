import { describeKills } from '../support/kills.ts';

describeKills('ai-sdk');
