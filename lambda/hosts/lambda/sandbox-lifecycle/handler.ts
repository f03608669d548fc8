// The function behind a Linux sandbox's custom resources. Only CloudFormation calls it.
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CloudFormationCustomResourceEvent, Context } from 'aws-lambda';
import { drain } from './drain.ts';
import { newestBaseVersion, pruneVersions } from './image-versions.ts';
import { MicrovmService } from './microvm-service.ts';
import { BASE_VERSION, type ResourceProperties } from './resources.ts';

type ResourceType = keyof ResourceProperties;
type ResourceEvent = {
  [Type in ResourceType]: CloudFormationCustomResourceEvent<ResourceProperties[Type]> & {
    ResourceType: Type;
  };
}[ResourceType];

interface Outcome {
  /** Another id tells CloudFormation that the resource was replaced. It deletes the old one once the update has succeeded. */
  PhysicalResourceId?: string;
  Data?: Record<string, string>;
}

/** Left for the answer, without which CloudFormation would wait and then give no reason. */
const ANSWER_MS = 30_000;
const ANSWER_ATTEMPTS = 4;
/** An answer holds at most 4,096 bytes. */
const LONGEST_REASON = 1000;

export async function handler(
  event: ResourceEvent,
  context: Pick<Context, 'getRemainingTimeInMillis'>,
): Promise<void> {
  const deadline = AbortSignal.timeout(Math.max(0, context.getRemainingTimeInMillis() - ANSWER_MS));
  const result = await carryOut(event, new MicrovmService(deadline)).then(
    (outcome) => ({ Status: 'SUCCESS', ...outcome }),
    (error: unknown) => {
      console.error(error);
      return { Status: 'FAILED', Reason: String(error).slice(0, LONGEST_REASON) };
    },
  );
  const { StackId, RequestId, LogicalResourceId } = event;
  const PhysicalResourceId = event.RequestType === 'Create' ? LogicalResourceId : event.PhysicalResourceId;
  await answer(event.ResponseURL, { StackId, RequestId, LogicalResourceId, PhysicalResourceId, ...result });
}

async function carryOut(event: ResourceEvent, service: MicrovmService): Promise<Outcome> {
  switch (event.ResourceType) {
    case 'Custom::MicrovmBaseVersion': {
      if (event.RequestType === 'Delete') return {};
      const version = await newestBaseVersion(service, event.ResourceProperties.BaseImageArn);
      // As a replacement, it is rolled back to the base that worked, and not asked again.
      return { PhysicalResourceId: version, Data: { [BASE_VERSION]: version } };
    }
    case 'Custom::MicrovmVersionPruning': {
      if (event.RequestType === 'Delete') return {};
      const { ImageArn, ImageVersion } = event.ResourceProperties;
      // The agent uses the former version until the deployment ends, and again if it is rolled back.
      if (event.RequestType === 'Update' && event.OldResourceProperties.ImageArn === ImageArn)
        await pruneVersions(service, ImageArn, event.OldResourceProperties.ImageVersion, ImageVersion);
      // As a replacement, it is rolled back by a Delete. An Update would take the failed version for the one in use.
      return { PhysicalResourceId: `${ImageArn}:${ImageVersion}` };
    }
    case 'Custom::MicrovmDrain': {
      const { ImageArn, Network } = event.ResourceProperties;
      if (event.RequestType !== 'Delete')
        return {
          PhysicalResourceId: `${ImageArn}/${createHash('sha256').update(Network.join()).digest('hex')}`,
        };
      await drain(service, ImageArn);
      return {};
    }
  }
}

async function answer(url: string, response: object): Promise<void> {
  // As bytes, since text would get a content type that the URL was not signed for.
  const body = Buffer.from(JSON.stringify(response));
  for (let attempt = 1; ; attempt++) {
    const problem = await fetch(url, { method: 'PUT', body, signal: AbortSignal.timeout(5000) }).then(
      ({ ok, status }) => (ok ? undefined : `status ${status}`),
      String,
    );
    if (!problem) return;
    if (attempt === ANSWER_ATTEMPTS) throw new Error(`CloudFormation did not take the answer: ${problem}`);
    await sleep(250 * attempt);
  }
}
