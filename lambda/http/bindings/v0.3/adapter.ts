import {
  AgentCard,
  ListTaskPushNotificationConfigsResponse,
  Message,
  SendMessageRequest,
  StreamResponse,
  Task,
  TaskPushNotificationConfig,
} from '@a2a-js/sdk';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import type { PushConfig, SendResponse } from '../../../core/wire.ts';
import type { OperationName, Perform } from '../operations.ts';

/** Our operations, as the typed interface that the SDK's v0.3 transport calls. */
export function requestHandlerOver(perform: Perform): Omit<A2ARequestHandler, 'listTasks'> {
  async function* stream(
    name: OperationName,
    params: unknown,
  ): AsyncGenerator<StreamResponse, void, undefined> {
    for await (const event of (await perform(name, params)) as AsyncIterable<unknown>) {
      yield StreamResponse.fromJSON(event);
    }
  }

  /** In v0.3 a config's id may be left out, as most tasks have only one. */
  async function getConfig({ taskId, id }: { taskId: string; id: string }): Promise<unknown> {
    if (id) return perform('GetTaskPushNotificationConfig', { taskId, id });
    const { configs } = (await perform('ListTaskPushNotificationConfigs', { taskId })) as {
      configs: PushConfig[];
    };
    return configs[0] ?? perform('GetTaskPushNotificationConfig', { taskId, id: taskId });
  }

  return {
    // The transport asks only whether to refuse a stream, which the operation decides for itself.
    getAgentCard: async () => AgentCard.fromJSON({ capabilities: { streaming: true } }),
    // The signatures cover the v1.0 form.
    getAuthenticatedExtendedAgentCard: async () => ({
      ...AgentCard.fromJSON(await perform('GetExtendedAgentCard', {})),
      signatures: [],
    }),
    async sendMessage(request) {
      const response = (await perform('SendMessage', SendMessageRequest.toJSON(request))) as SendResponse;
      return 'task' in response ? Task.fromJSON(response.task) : Message.fromJSON(response.message);
    },
    sendMessageStream: (request) => stream('SendStreamingMessage', SendMessageRequest.toJSON(request)),
    resubscribe: (request) => stream('SubscribeToTask', request),
    getTask: async (request) => Task.fromJSON(await perform('GetTask', request)),
    cancelTask: async (request) => Task.fromJSON(await perform('CancelTask', request)),
    createTaskPushNotificationConfig: async (request) =>
      TaskPushNotificationConfig.fromJSON(await perform('CreateTaskPushNotificationConfig', request)),
    getTaskPushNotificationConfig: async (request) =>
      TaskPushNotificationConfig.fromJSON(await getConfig(request)),
    listTaskPushNotificationConfigs: async (request) =>
      ListTaskPushNotificationConfigsResponse.fromJSON(
        await perform('ListTaskPushNotificationConfigs', request),
      ),
    async deleteTaskPushNotificationConfig(request) {
      await perform('DeleteTaskPushNotificationConfig', request);
    },
  };
}
