// markdown-it parses, with HTML off. Its tokens become nodes here, so no string is ever read as markup.
import MarkdownIt, { type Token } from 'markdown-it';
import { h } from '../dom.ts';

/** Each chunk of a stream has the whole text parsed again, so a longer one is left plain. */
const MAX_CHARACTERS = 200_000;
/** Below the page's own headings. */
const HEADING_SHIFT = 2;

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true });
// Otherwise `report.py` would be a site in Paraguay.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

const rendered = new WeakMap<HTMLElement, string>();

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

/** Setting a text node's whole value would end a selection in it. */
function patchText(text: Text, wanted: string): void {
  const { data } = text;
  let same = 0;
  while (same < data.length && data[same] === wanted[same]) same++;
  text.replaceData(same, data.length - same, wanted.slice(same));
}

function patch(parent: Node, wanted: Node): void {
  const nodes = [...parent.childNodes];
  const wantedNodes = [...wanted.childNodes];
  for (const [index, next] of wantedNodes.entries()) {
    const node = nodes[index];
    if (!node) parent.appendChild(next);
    else if (node.isEqualNode(next)) continue;
    else if (node instanceof Text && next instanceof Text) patchText(node, next.data);
    else if (node.cloneNode().isEqualNode(next.cloneNode())) patch(node, next);
    else node.replaceWith(next);
  }
  for (const node of nodes.slice(wantedNodes.length)) node.remove();
}

/** Changes only the nodes that differ, so a selection outlasts a stream. */
export function showMarkdown(parent: HTMLElement, text: string): void {
  if (rendered.get(parent) === text) return;
  rendered.set(parent, text);
  const wanted = h('div', {});
  if (text.length > MAX_CHARACTERS) wanted.append(h('p', 'prose', text));
  else append(wanted, parser.parse(text, {}));
  wanted.normalize();
  patch(parent, wanted);
}
