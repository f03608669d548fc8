import aiSdk from '../support/ai-sdk.ts';
import { describeAdapter } from '../support/conformance.ts';

describeAdapter('fromAiSdk', aiSdk);
