import { describeAdapter } from '../support/conformance.ts';
import strands from '../support/strands.ts';

describeAdapter('fromStrands', strands);
