import type { MicrovmSettings } from '../../../lambda/workspace/linux/microvm/settings.ts';
import { type AwsEndpoint, type Fault, startAwsEndpoint } from '../aws-endpoint.ts';
import { ACCOUNT, REGION, type Template } from '../template.ts';
import { microvmsApi, type MicrovmsApi } from './api.ts';
import { Fleet } from './fleet.ts';
import { type Image, imageOfSource, imageOfTemplate, managedConnector } from './images.ts';

export interface Microvms extends Fleet, Pick<MicrovmsApi, 'refuseNext'> {
  /** Fails the next call of an operation, such as `RunMicrovm`, or with `proxy` the next request to a VM. */
  failNext(what: string, fault: Fault): void;
}

/** Adds the MicroVMs API to an endpoint's `lambda`. */
function addMicrovms(aws: AwsEndpoint, images: Image[], connectors: string[]): Microvms {
  const fleet = new Fleet(images, connectors);
  const api = microvmsApi(fleet, aws.services.lambda);
  aws.services.lambda = api;
  function failNext(what: string, fault: Fault): void {
    const once = () => (remove(), fault);
    const remove: () => void =
      what === 'proxy'
        ? fleet.interceptProxy(once)
        : aws.intercept(({ action }) => (action === `lambda:${what}` ? once() : undefined));
  }
  return Object.assign(fleet, { failNext, refuseNext: api.refuseNext });
}

/** For a template that has an image. */
export function addMicrovmsOf(template: Template, aws: AwsEndpoint): Microvms | undefined {
  const images = template.all('AWS::Lambda::MicrovmImage').map((image) => imageOfTemplate(template, image));
  const connectors = template.all('AWS::Lambda::NetworkConnector').map(({ arn }) => arn);
  return images.length > 0 ? addMicrovms(aws, images, connectors) : undefined;
}

/**
 * The service alone, with one image of the guest program's source. Point AWS_ENDPOINT_URL_LAMBDA_MICROVMS at
 * `url`. Endpoints speak plain HTTP, so a caller needs `vi.stubGlobal('fetch', withoutTls(fetch))`.
 */
export async function startMicrovms(changes?: Partial<Image>) {
  const aws = await startAwsEndpoint();
  const image = imageOfSource(changes);
  const connector = `arn:aws:lambda:${REGION}:${ACCOUNT}:network-connector:isolated`;
  const microvms = addMicrovms(aws, [image], [connector]);
  const settings: MicrovmSettings = {
    start: {
      imageIdentifier: image.arn,
      imageVersion: image.version,
      ingressNetworkConnectors: [managedConnector('HTTP_INGRESS')],
      egressNetworkConnectors: [connector],
      idlePolicy: { maxIdleDurationSeconds: 300, suspendedDurationSeconds: 3600, autoResumeEnabled: true },
    },
    network: 'none',
    packages: [],
  };
  const closeFleet = microvms.close.bind(microvms);
  return Object.assign(microvms, {
    url: aws.url,
    settings,
    calls: aws.calls,
    intercept: (...hook: Parameters<AwsEndpoint['intercept']>) => aws.intercept(...hook),
    async close() {
      await aws.close();
      await closeFleet();
    },
  });
}

export type FakeMicrovms = Awaited<ReturnType<typeof startMicrovms>>;
