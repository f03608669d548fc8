import { offersOf } from '../../lambda/client/card/card-interfaces.ts';
import type { AgentCard } from '../../lambda/client/options.ts';
import { EXIT } from '../exit.ts';
import { columns, oneLine } from '../terminal.ts';
import { withAgent } from './session.ts';
import type { TargetFlags } from './target.ts';

export function card(url: string | undefined, flags: TargetFlags): Promise<number> {
  return withAgent(url, { ...flags, anonymous: true }, async ({ agent, terminal }) => {
    const served = await terminal.waitingFor('Fetching the card', () => agent.getCard());
    if (flags.json) terminal.json(served);
    else terminal.line(formatCard(served));
    return EXIT.ok;
  });
}

// The card is another server's JSON, so no field's type is taken on trust.
const text = (value: unknown): string => (typeof value === 'string' ? oneLine(value, 500) : '');
const fields = (value: unknown): Record<string, unknown> => ({ ...(typeof value === 'object' ? value : {}) });
const list = (value: unknown): Record<string, unknown>[] => (Array.isArray(value) ? value.map(fields) : []);

function formatCard(served: AgentCard): string {
  const capabilities = Object.entries(fields(served.capabilities)).filter(([, offered]) => offered === true);
  const sections = {
    Address: offersOf(served).map(
      ({ url, binding, versions }) => `${text(url)} (${text(binding)} ${text(versions[0])})`,
    ),
    Security: [text(Object.keys(fields(served.securitySchemes)).join(', ')) || 'none'],
    Supports: [text(capabilities.map(([name]) => name).join(', '))].filter(Boolean),
    Skills: list(served.skills).map((skill) => `${text(skill.id)}: ${text(skill.description)}`),
  };
  const rows = Object.entries(sections).flatMap(([title, values]) =>
    values.map((value, index) => [index === 0 ? title : '', value]),
  );
  return `${text(served.name)} ${text(served.version)}\n${text(served.description)}\n\n${columns(rows)}`;
}
