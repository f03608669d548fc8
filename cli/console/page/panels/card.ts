import type { Card } from '../client.ts';
import { type Block, button, byId, facts, h, setText, show } from '../dom.ts';

const MAX_EXAMPLES = 6;

export function renderCard(card: Card): void {
  const { name, description, version, supportedInterfaces, capabilities, skills = [] } = card;
  document.title = `${name} · a2a-cdk console`;
  setText(byId('name'), name);
  setText(byId('description'), description);

  const bindings = supportedInterfaces.map((each) => `${each.protocolBinding} ${each.protocolVersion}`);
  const make = (): HTMLElement =>
    h(
      'div',
      {},
      h('p', {}, description),
      facts([
        ['URL', supportedInterfaces[0]?.url],
        ['Version', version],
        ['Bindings', bindings.join(', ')],
        ['Streaming', capabilities.streaming ? 'yes' : 'no'],
        ['Push', capabilities.pushNotifications ? 'yes' : 'no'],
        ['Takes', card.defaultInputModes?.join(', ')],
        ['Gives', card.defaultOutputModes?.join(', ')],
        ['Extensions', capabilities.extensions?.map(({ uri }) => uri).join(', ')],
      ]),
      h('h3', {}, 'Skills'),
      h(
        'ul',
        'skills',
        ...skills.map((skill) => h('li', {}, h('b', {}, skill.name), h('p', 'quiet', skill.description))),
      ),
    );
  show(byId('card'), [[JSON.stringify(card), make]]);
}

/** What an empty conversation shows. */
export function welcomeOf(
  { name, description, skills = [] }: Card,
  choose: (example: string) => void,
): Block {
  const examples = skills.flatMap((skill) => skill.examples ?? []).slice(0, MAX_EXAMPLES);
  return [
    JSON.stringify([name, description, examples]),
    () =>
      h(
        'div',
        'welcome',
        h('h2', {}, `Talk to ${name}`),
        h('p', 'quiet', description),
        h('div', 'row', ...examples.map((example) => button(example, () => choose(example)))),
      ),
  ];
}
