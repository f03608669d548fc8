import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { AwsEndpoint } from './aws-endpoint.ts';
import { Instance, type Invocation } from './lambda-instance.ts';
import { SECRET_ACCESS_KEY } from './signature.ts';
import { REGION, type Resource, type Template } from './template.ts';

export const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;
const MAX_ENVIRONMENT_BYTES = 4096;

/** What a function needs from the rig around it. */
export interface FunctionSetting {
  template: Template;
  aws: AwsEndpoint;
  /** A temporary folder. */
  directory: string;
  /** Replaces the stack's gateway URLs with their loopback addresses. */
  localize: (text: string) => string;
  environment: Record<string, string>;
  runtime?: string;
  log: (line: string, instance: Instance) => void;
}

export interface InvokeOptions {
  /** Runs on the instance of this name once it is free, starting it if need be. @default any idle one */
  instance?: string;
  traceId?: string;
}

/** One of the template's functions. It starts an instance whenever none is idle, as Lambda does. */
export class LambdaFunction {
  readonly resource: Resource;
  /** The template's, until a test changes it. */
  timeoutSeconds: number;
  /** Added to the environment of instances started from now on. */
  readonly environment: Record<string, string> = {};
  readonly invocations: Invocation[] = [];
  readonly #setting: FunctionSetting;
  readonly #instances: Instance[] = [];
  #deployed: { template: Template; properties: any; codeFolder?: string };
  #closed = false;

  constructor(resource: Resource, setting: FunctionSetting) {
    this.resource = resource;
    this.timeoutSeconds = resource.properties.Timeout ?? 3;
    this.#setting = setting;
    this.#deployed = { template: setting.template, properties: resource.properties };
    if (
      Buffer.byteLength(JSON.stringify(resource.properties.Environment?.Variables ?? {})) >
      MAX_ENVIRONMENT_BYTES
    ) {
      throw new Error(`The environment of ${resource.path} is over Lambda's ${MAX_ENVIRONMENT_BYTES} bytes.`);
    }
  }

  get instances(): Instance[] {
    return this.#instances.filter(({ alive }) => alive);
  }

  /** The folder that stands for its EFS mount. */
  get mount(): string | undefined {
    const arn = this.resource.properties.FileSystemConfigs?.[0].Arn;
    return arn && join(this.#setting.directory, 'efs', arn.split('/').at(-1));
  }

  /** The bundle that serves new invocations. */
  get codeFolder(): string {
    const deployed = this.#deployed;
    return (deployed.codeFolder ??= deployed.template.assetDirectory(deployed.properties.Code));
  }

  /** Takes its code and environment from another template of the same stack. Running invocations go on. */
  update(template: Template): void {
    const { properties } = template.find('AWS::Lambda::Function', this.resource.name)!;
    this.#deployed = { template, properties };
  }

  async invoke(event: string, { instance: name, traceId }: InvokeOptions = {}): Promise<Invocation> {
    const choose = () =>
      this.instances.find(
        (each) => each.codeFolder === this.codeFolder && (name ? each.name === name : !each.current),
      );
    while (choose()?.current) await choose()!.current!.done;
    if (this.#closed) throw new Error('The rig is closed.');
    const invocation = (choose() ?? this.#start(name)).invoke(event, this.timeoutSeconds, traceId);
    this.invocations.push(invocation);
    return invocation;
  }

  /** A buffered invocation. When it failed, the payload describes the error. */
  async call(event: string, options?: InvokeOptions): Promise<{ payload: string; failed: boolean }> {
    const invocation = await this.invoke(event, options);
    const [output] = await Promise.all([buffer(invocation.output), invocation.done]);
    if (output.length > MAX_PAYLOAD_BYTES) {
      invocation.error = {
        errorType: 'Function.ResponseSizeTooLarge',
        errorMessage: `${output.length} bytes`,
      };
    }
    const { error } = invocation;
    return { payload: error ? JSON.stringify(error) : output.toString(), failed: Boolean(error) };
  }

  /** Kills every instance, so that the next invocation is a cold start. */
  async killAll(): Promise<void> {
    await Promise.all(this.#instances.map((instance) => instance.kill()));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.killAll();
  }

  #start(name = `#${this.#instances.length + 1}`): Instance {
    const { aws, runtime, log } = this.#setting;
    const accessKeyId = `ASIA${randomBytes(8).toString('hex').toUpperCase()}`;
    const instance: Instance = new Instance({
      name,
      functionPath: this.resource.path,
      functionArn: this.resource.arn,
      environment: this.#environmentOf(accessKeyId),
      runtime,
      log: (line) => log(line, instance),
    });
    aws.identities.set(accessKeyId, { role: this.resource.properties.Role, instance });
    this.#instances.push(instance);
    return instance;
  }

  #environmentOf(accessKeyId: string): Record<string, string> {
    const { aws, directory, localize, environment } = this.#setting;
    const { name } = this.resource;
    const { properties } = this.#deployed;
    const temporary = join(directory, 'tmp', accessKeyId);
    for (const folder of [temporary, this.mount]) if (folder) mkdirSync(folder, { recursive: true });
    const mountPath = properties.FileSystemConfigs?.[0].LocalMountPath;
    const variables = Object.entries<string>(properties.Environment?.Variables ?? {}).map(([key, value]) => [
      key,
      localize(mountPath ? value.replace(mountPath, this.mount!) : value),
    ]);
    return {
      _HANDLER: properties.Handler,
      LAMBDA_TASK_ROOT: this.codeFolder,
      AWS_EXECUTION_ENV: `AWS_Lambda_${properties.Runtime}`,
      AWS_LAMBDA_FUNCTION_NAME: name,
      AWS_LAMBDA_FUNCTION_VERSION: '$LATEST',
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(properties.MemorySize ?? 128),
      AWS_LAMBDA_INITIALIZATION_TYPE: 'on-demand',
      AWS_LAMBDA_LOG_GROUP_NAME: properties.LoggingConfig?.LogGroup ?? `/aws/lambda/${name}`,
      AWS_LAMBDA_LOG_STREAM_NAME: accessKeyId,
      AWS_REGION: REGION,
      AWS_DEFAULT_REGION: REGION,
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: SECRET_ACCESS_KEY,
      AWS_SESSION_TOKEN: 'test',
      AWS_ENDPOINT_URL: aws.url,
      AWS_EC2_METADATA_DISABLED: 'true',
      HOME: temporary,
      TMPDIR: temporary,
      LANG: 'en_US.UTF-8',
      TZ: ':UTC',
      ...Object.fromEntries(variables),
      ...environment,
      ...this.environment,
    };
  }
}
