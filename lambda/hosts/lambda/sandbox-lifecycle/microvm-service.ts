import { setTimeout as sleep } from 'node:timers/promises';
import {
  DeleteMicrovmImageVersionCommand,
  LambdaMicrovmsClient,
  ListManagedMicrovmImageVersionsCommand,
  ListMicrovmImageVersionsCommand,
  ListMicrovmsCommand,
  type ManagedMicrovmImageVersion,
  type MicrovmImageVersionSummary,
  type MicrovmItem,
  TerminateMicrovmCommand,
} from '@aws-sdk/client-lambda-microvms';

/** The default page holds few, and a listing includes the VMs that have ended. */
const PAGE = { maxResults: 50 };
/** The image is busy for some seconds after each deletion. The pauses add up to 15. */
const DELETE_TRIES = 6;

/** The calls of one request from CloudFormation, which all stop at its deadline. */
export class MicrovmService {
  readonly deadline: AbortSignal;
  private readonly client = new LambdaMicrovmsClient({
    maxAttempts: 6,
    requestHandler: { requestTimeout: 30_000, throwOnRequestTimeout: true },
  });

  constructor(deadline: AbortSignal) {
    this.deadline = deadline;
  }

  baseVersions(imageIdentifier: string): Promise<ManagedMicrovmImageVersion[]> {
    return allPages((page) =>
      this.client.send(
        new ListManagedMicrovmImageVersionsCommand({ imageIdentifier, ...page }),
        this.options,
      ),
    );
  }

  versions(imageIdentifier: string): Promise<MicrovmImageVersionSummary[]> {
    return allPages((page) =>
      this.client.send(new ListMicrovmImageVersionsCommand({ imageIdentifier, ...page }), this.options),
    );
  }

  async deleteVersion(imageIdentifier: string, imageVersion: string | undefined): Promise<void> {
    const command = new DeleteMicrovmImageVersionCommand({ imageIdentifier, imageVersion });
    for (let tries = 1; ; tries++) {
      try {
        await this.client.send(command, this.options);
        return;
      } catch (error) {
        if ((error as Error).name !== 'ConflictException' || tries === DELETE_TRIES) throw error;
        await sleep(250 * 2 ** tries, undefined, { signal: this.deadline });
      }
    }
  }

  /** An image that is gone has none. */
  async liveVms(imageIdentifier: string): Promise<MicrovmItem[]> {
    const vms = await allPages((page) =>
      this.client.send(new ListMicrovmsCommand({ imageIdentifier, ...page }), this.options),
    ).catch(unlessGone);
    return vms?.filter(({ state }) => state !== 'TERMINATED') ?? [];
  }

  async terminate(microvmIdentifier: string | undefined): Promise<void> {
    await this.client
      .send(new TerminateMicrovmCommand({ microvmIdentifier }), this.options)
      .catch(unlessGone);
  }

  private get options(): { abortSignal: AbortSignal } {
    return { abortSignal: this.deadline };
  }
}

async function allPages<Item>(
  list: (page: { maxResults: number; nextToken?: string }) => Promise<{ items?: Item[]; nextToken?: string }>,
): Promise<Item[]> {
  const items: Item[] = [];
  let nextToken: string | undefined;
  do {
    const page = await list({ ...PAGE, nextToken });
    items.push(...(page.items ?? []));
    nextToken = page.nextToken;
  } while (nextToken);
  return items;
}

function unlessGone(error: Error): undefined {
  if (error.name !== 'ResourceNotFoundException') throw error;
}
