// markdown-it parses, with HTML off. Its tokens become nodes here, so no string is ever read as markup.
import MarkdownIt, { type Env, type Token } from 'markdown-it';
import { h } from '../dom.ts';
import { keepingSelection, patch } from './patch.ts';

/** Each chunk of a stream has the whole text parsed again, so a longer one is left plain. */
const MAX_CHARACTERS = 200_000;
/** Below the page's own headings. */
const HEADING_SHIFT = 2;

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true });
// Otherwise `report.py` would be a site in Paraguay.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

const rendered = new WeakMap<HTMLElement, { text: string; sources: string[] }>();

function linkTo(target: unknown): HTMLElement {
  const url = URL.parse(String(target));
  return url && /^(https?|mailto):$/.test(url.protocol)
    ? h('a', { href: url.href, title: url.href, target: '_blank', rel: 'noreferrer' })
    : h('span', {});
}

function opened(token: Token): HTMLElement {
  const { tag } = token;
  if (tag === 'a') return linkTo(token.attrGet('href'));
  if (tag === 'ol') return h('ol', { start: Number(token.attrGet('start') ?? 1) });
  const node = document.createElement(
    tag.replace(/^h(\d)$/, (_, level) => `h${Math.min(6, +level + HEADING_SHIFT)}`),
  );
  // The policy allows no style attribute.
  const alignment = /text-align:(\w+)/.exec(String(token.attrGet('style')))?.[1];
  if (alignment) node.className = alignment;
  return node;
}

function leaf(token: Token): Node | string {
  const { type, tag, content } = token;
  if (type === 'code_inline') return h('code', {}, content);
  if (tag === 'code') return h('pre', { tabIndex: 0 }, content.replace(/\n$/, ''));
  if (tag === 'br' || tag === 'hr') return h(tag, {});
  if (type !== 'image') return content;
  // Loading it would tell its host whatever a model had put in the address.
  const link = linkTo(token.attrGet('src'));
  link.append(`Image: ${content}`);
  return link;
}

/** A tight list keeps its paragraphs too, so that its nodes stay when more text makes it loose. */
function append(parent: HTMLElement, tokens: Token[]): void {
  const open = [parent];
  for (const token of tokens) {
    const top = open.at(-1)!;
    if (token.type === 'inline') append(top, token.children ?? []);
    else if (token.nesting === 1) open.push(top.appendChild(opened(token)));
    else if (token.nesting === -1) open.pop();
    else top.append(leaf(token));
  }
}

/** The tokens of each block at the top, with the lines that it was made from. */
function blocksOf(text: string): { source: string; tokens: Token[] }[] {
  const environment: Env = {};
  const lines = text.split(/\r\n?|\n/);
  const blocks: { source: string; tokens: Token[] }[] = [];
  const tokens = parser.parse(text, environment);
  // A link may be defined further down, so a block with a bracket depends on those definitions.
  const links = JSON.stringify(environment.references ?? {});
  for (const token of tokens) {
    if (token.level === 0 && token.nesting !== -1) {
      const source = lines.slice(...token.map!).join('\n');
      blocks.push({ source: source.includes('[') ? links + source : source, tokens: [] });
    }
    blocks.at(-1)!.tokens.push(token);
  }
  return blocks;
}

function nodeOf(tokens: Token[]): Node {
  const holder = h('div', {});
  append(holder, tokens);
  holder.normalize();
  return holder.firstChild!;
}

/** Builds only the blocks whose text has changed. */
export function showMarkdown(parent: HTMLElement, text: string): void {
  const before = rendered.get(parent);
  if (before?.text === text) return;
  const blocks = text.length > MAX_CHARACTERS ? undefined : blocksOf(text);
  rendered.set(parent, { text, sources: blocks?.map(({ source }) => source) ?? [] });
  const wanted = blocks?.map(({ source, tokens }, index) =>
    source === before?.sources[index] ? null : nodeOf(tokens),
  );
  keepingSelection(parent, () => patch(parent, wanted ?? [h('p', 'prose', text)]));
}
