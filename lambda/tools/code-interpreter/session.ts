import type { CodeInterpreterResult, ToolArguments, ToolName } from '@aws-sdk/client-bedrock-agentcore';
import type { Turn } from '../../core/contracts/turn.ts';
import { willResume } from '../../core/errors.ts';
import { agentCoreClient, DEFAULT_SESSION_SECONDS, ignoreMissing } from '../agentcore/client.ts';
import * as sdk from '../agentcore/sdk.ts';
import { callAws } from '../common/aws-call.ts';
import { cellTimer, INTERRUPT_GRACE_SECONDS, isInterruptible, timedCommand } from './interrupts.ts';
import { type CodeInterpreterOptions, DEFAULT_RUN_SECONDS } from './options.ts';

const STATE_KEY = 'a2a-cdk/code_interpreter';
const EXPIRED =
  'Note: the earlier session has expired or was stopped, and its variables and files are gone. This call ran in a new one.';
const STOP_MS = 10_000;
/** Bad input, a busy session and one that has ended can all be refused in these ways. */
const REFUSALS = new Set(['ValidationException', 'ResourceNotFoundException', 'ConflictException']);

/** One context's AgentCore session, for the length of one tool call. */
export class InterpreterSession {
  readonly #options: CodeInterpreterOptions;
  readonly #codeInterpreterIdentifier: string;
  readonly #timeoutSeconds: number;
  readonly #turn: Turn;
  readonly #notes: Set<string>;

  constructor(options: CodeInterpreterOptions, turn: Turn, notes: Set<string>) {
    this.#options = options;
    this.#codeInterpreterIdentifier = options.identifier ?? 'aws.codeinterpreter.v1';
    this.#timeoutSeconds = options.timeoutSeconds ?? DEFAULT_RUN_SECONDS;
    this.#turn = turn;
    this.#notes = notes;
  }

  /** A long output arrives as several results. */
  async invoke(name: ToolName, args: ToolArguments): Promise<CodeInterpreterResult[]> {
    const saved = this.#savedId();
    if (saved) {
      try {
        return await this.#invokeInTime(saved, name, args);
      } catch (error) {
        const refusal = ((error as Error).cause as Error | undefined)?.name ?? '';
        if (!REFUSALS.has(refusal) || (await this.#isReady(saved))) throw error;
      }
    }
    const sessionId = await this.#start();
    if (saved) this.#notes.add(EXPIRED);
    await this.#setCellTimer(sessionId);
    return this.#invokeInTime(sessionId, name, args);
  }

  async stop(): Promise<void> {
    const sessionId = this.#savedId();
    if (sessionId && (await this.#isReady(sessionId))) await this.#end(sessionId, this.#turn.signal);
    await this.#turn.state.set(STATE_KEY, undefined);
  }

  #savedId(): string | undefined {
    return this.#turn.state.get<string>(STATE_KEY);
  }

  #addressOf(sessionId: string): { codeInterpreterIdentifier: string; sessionId: string } {
    return { codeInterpreterIdentifier: this.#codeInterpreterIdentifier, sessionId };
  }

  async #start(): Promise<string> {
    const command = new sdk.StartCodeInterpreterSessionCommand({
      codeInterpreterIdentifier: this.#codeInterpreterIdentifier,
      name: `a2a-${this.#turn.contextKey.slice(0, 32)}`,
      sessionTimeoutSeconds: this.#options.sessionSeconds ?? DEFAULT_SESSION_SECONDS,
    });
    const { sessionId = '' } = await this.#call((client, options) => client.send(command, options));
    await this.#turn.state.set(STATE_KEY, sessionId);
    return sessionId;
  }

  /** If this fails, code still runs, and stopping the session remains as its limit. */
  async #setCellTimer(sessionId: string): Promise<void> {
    const { signal } = this.#turn;
    const setUp = { language: 'python', code: cellTimer(this.#timeoutSeconds) } as const;
    await this.#invokeIn(sessionId, 'executeCode', setUp, signal).catch(() => signal.throwIfAborted());
  }

  async #isReady(sessionId: string): Promise<boolean> {
    const command = new sdk.GetCodeInterpreterSessionCommand(this.#addressOf(sessionId));
    const session = await this.#call((client, options) => client.send(command, options).catch(ignoreMissing));
    return session?.status === 'READY';
  }

  async #end(sessionId: string, signal: AbortSignal): Promise<void> {
    const command = new sdk.StopCodeInterpreterSessionCommand(this.#addressOf(sessionId));
    await this.#call((client, options) => client.send(command, options), signal);
  }

  /** Dropping the request leaves code running, so code that outlasts its interrupt loses its session. */
  async #invokeInTime(
    sessionId: string,
    name: ToolName,
    args: ToolArguments,
  ): Promise<CodeInterpreterResult[]> {
    const { signal } = this.#turn;
    if (!name.startsWith('execute')) return this.#invokeIn(sessionId, name, args, signal);
    signal.throwIfAborted();
    const seconds = this.#timeoutSeconds;
    const overdue = `The code ran past the time limit of ${seconds} s`;
    const grace = isInterruptible(args) ? INTERRUPT_GRACE_SECONDS : 0;
    const limit = AbortSignal.any([signal, AbortSignal.timeout(Math.ceil((seconds + grace) * 1000))]);
    const timed = args.command === undefined ? args : { command: timedCommand(args.command, seconds) };
    const dueAt = performance.now() + seconds * 1000;
    try {
      const results = await this.#invokeIn(sessionId, name, timed, limit);
      const failed = results.some((result) => result.isError || result.structuredContent?.exitCode);
      if (failed && performance.now() >= dueAt)
        this.#notes.add(`${overdue}, and was interrupted. Variables and files are kept.`);
      return results;
    } catch (error) {
      // The runner that takes the turn over may be using the session already.
      if (!limit.aborted || willResume(signal.reason)) throw error;
      const [ending] = await Promise.allSettled([this.#end(sessionId, AbortSignal.timeout(STOP_MS))]);
      signal.throwIfAborted();
      if (ending.status === 'rejected')
        throw new Error(`${overdue}, and may still be running. Call reset to end it.`);
      await this.#turn.state.set(STATE_KEY, undefined);
      throw new Error(
        `${overdue}, so its session was stopped. Variables and files are gone. Start again, in shorter steps.`,
      );
    }
  }

  #invokeIn(
    sessionId: string,
    name: ToolName,
    args: ToolArguments,
    signal: AbortSignal,
  ): Promise<CodeInterpreterResult[]> {
    const command = new sdk.InvokeCodeInterpreterCommand({
      ...this.#addressOf(sessionId),
      name,
      arguments: args,
    });
    return this.#call(
      async (client, options) => {
        const results: CodeInterpreterResult[] = [];
        for await (const { result } of (await client.send(command, options)).stream ?? []) {
          if (result) results.push(result);
        }
        if (results.length === 0)
          throw Object.assign(new Error(), { code: 'the response ended without a result' });
        return results;
      },
      signal,
      'once',
    );
  }

  #call<Result>(
    send: (client: sdk.BedrockAgentCoreClient, options: { abortSignal: AbortSignal }) => Promise<Result>,
    abortSignal = this.#turn.signal,
    tries?: 'once',
  ): Promise<Result> {
    return callAws('AgentCore Code Interpreter', abortSignal, async () =>
      send(await agentCoreClient(this.#options.region, tries), { abortSignal }),
    );
  }
}
