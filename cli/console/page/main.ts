import { Client, explain, Refusal, UNREACHABLE } from './client.ts';
import { Composer } from './composer.ts';
import { isRunning } from './conversation.ts';
import { DevApi } from './dev-api.ts';
import { byId, setText } from './dom.ts';
import { act, notify, withdraw } from './notice.ts';
import { ApproverPanel } from './panels/approver.ts';
import { DevStatus } from './panels/dev-status.ts';
import { type Actions, renderSession } from './render.ts';
import { saveCase } from './save-case.ts';
import { Scroller } from './scroller.ts';
import { Session } from './session.ts';

const TICK_MS = 1000;
const TICKS_PER_IDLE_POLL = 3;

const taskInAddress = (): string | null => new URLSearchParams(location.hash.slice(1)).get('task');

const client = new Client();
const api = new DevApi(client);
const devStatus = new DevStatus();
const approver = new ApproverPanel(api, refresh);
const scroller = new Scroller(byId('chat'));
const keyInput = byId<HTMLInputElement>('key');
const composer = new Composer((parts) => {
  devStatus.dismiss();
  scroller.toEnd();
  return session.send(parts);
});
let session = new Session(client, api, renderSoon);
let taskToOpen = taskInAddress();
let connectionProblem = '';
let frame = 0;

const actions: Actions = {
  select: ({ id }) => void open(id),
  showTrace: ({ id }) => void act(() => session.showTrace(id).then(render)),
  cancel: ({ id }) => void act(() => client.cancelTask(id).then(refresh)),
  skip: ({ id }, { target }) => act(() => api.skip(id, target)).then(refresh),
  deliver: ({ target }, body) => act(() => api.deliver(target, body)).then(refresh),
  useExample: (text) => composer.focus(text),
  answer(task, parts) {
    composer.focus();
    return session.send(parts, task);
  },
};

function open(id: string): Promise<void> {
  return act(async () => {
    await session.open(id);
    render();
    scroller.reveal(document.getElementById(`trace-${id}`));
  });
}

function startAfresh(): void {
  session.reset();
  session = new Session(client, api, renderSoon);
  approver.clear();
}

function render(): void {
  if (!client.card) return;
  byId('key-form').hidden = !client.credentialName;
  setText(byId('key-name'), client.credentialName);
  renderSession(session, client.card, api, actions);
  scroller.follow();
}

/** A stream's events can come faster than they are drawn. */
function renderSoon(): void {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(render);
}

/** Resolves to what the user must do first, if anything. */
async function load(): Promise<string> {
  const name = client.card?.name;
  // An agent that did not start has no card, and the status says why.
  const [card] = await Promise.allSettled([client.loadCard()]);
  if (client.credentialName && !client.key) {
    devStatus.set(undefined);
    return `Enter ${client.credentialName === 'Token' ? 'a token' : `an ${client.credentialName}`}.`;
  }
  devStatus.set(await api.status());
  if (card.status === 'rejected') throw card.reason;
  // Tasks belong to the agent's name.
  if (name && name !== client.card?.name) startAfresh();
  await Promise.all([session.refresh(), approver.load(devStatus.status)]);
  if (taskToOpen) void open(taskToOpen);
  taskToOpen = null;
  return '';
}

async function refresh(): Promise<void> {
  let isKeyWrong = false;
  const problem = await load().catch((error: unknown) => {
    isKeyWrong = error instanceof Refusal && error.status === 401;
    return explain(error);
  });
  if (isKeyWrong) devStatus.set(undefined);
  if (!problem) withdraw(UNREACHABLE, connectionProblem);
  connectionProblem = problem;
  keyInput.ariaInvalid = String(isKeyWrong);
  setText(byId('connection'), problem || 'Connected');
  byId('connection').className = problem ? 'badge failed' : 'badge completed';
  render();
}

/** Between polls, only a reload or its failure is looked for. */
async function hasReloaded(): Promise<boolean> {
  return (
    !connectionProblem &&
    api.status().then(
      (status) => devStatus.set(status),
      () => true,
    )
  );
}

keyInput.value = client.key;
byId('key-form').onsubmit = (event) => {
  event.preventDefault();
  const key = keyInput.value.trim().replace(/^Bearer +/i, '');
  if (!/^[!-~]*$/.test(key))
    return notify('A key or a token is ASCII with no spaces. Of NAME=KEY, enter only the KEY.');
  client.key = key;
  startAfresh();
  composer.focus();
  void act(refresh);
};
byId('new').onclick = () => {
  session.reset();
  notify('');
  render();
  composer.focus();
};
byId('another-task').onclick = () => {
  session.leaveUnanswered();
  notify('');
  render();
  composer.focus();
};
byId('more-tasks').onclick = () => {
  session.index.pages++;
  void act(refresh);
};
byId('save-case').onclick = () => void act(() => saveCase(session.conversation, client, api));
window.onhashchange = () => {
  taskToOpen = taskInAddress();
  if (!taskToOpen) session.reset();
  void act(refresh);
};

await refresh();
if (client.credentialName && !client.key) keyInput.focus();
window.onfocus = refresh;
for (let tick = 1; ; tick++) {
  await new Promise((resume) => setTimeout(resume, TICK_MS));
  if (document.hidden) continue;
  const isBusy = [...session.index.tasks, ...session.conversation.tasks].some(isRunning);
  if (isBusy || tick % TICKS_PER_IDLE_POLL === 0 || (await hasReloaded())) await refresh();
}
