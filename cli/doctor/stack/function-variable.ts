import { GetFunctionConfigurationCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { CLIENT_SETTINGS } from '../../aws.ts';
import { type Finding, skip } from '../check.ts';
import { reading } from './aws-call.ts';
import type { DeployedServer } from './deployed-server.ts';

/** The deployed value of a variable that the template gives the api function, or why it cannot be seen. */
export async function functionVariable(server: DeployedServer, name: string): Promise<string | Finding> {
  const client = new LambdaClient(CLIENT_SETTINGS);
  const command = new GetFunctionConfigurationCommand({ FunctionName: server.apiFunction });
  const { Environment } = await reading('lambda:GetFunctionConfiguration', client.send(command)).finally(() =>
    client.destroy(),
  );
  return (
    Environment?.Variables?.[name] ||
    skip("The function's variables could not be read.", Environment?.Error?.Message)
  );
}
