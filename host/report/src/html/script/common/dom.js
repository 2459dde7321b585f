// Elements. Text only ever enters the page as text nodes and attribute values.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | null | undefined | ((event: any) => void)>} Attributes */

/** @type {<E extends Element>(node: E, attributes: Attributes, children: Child[]) => E} */
const fill = (node, attributes, children) => {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, String(value));
  }
  for (const child of children) if (child) node.append(child);
  return node;
};

/**
 * @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, attributes?: Attributes,
 *   ...children: (Child | Child[])[]) => HTMLElementTagNameMap[Tag]}
 */
const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children.flat());

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(classes: string, text: string) => HTMLElement} */
const span = (classes, text) => el("span", { class: classes }, text);

/** @type {(name: string) => HTMLElement} */
const named = (name) => el("span", { class: "mono clip", title: name }, name);

/** A file's name gives way in a narrow cell, and its line never does. */
/** @type {(file: string, line: string | number) => HTMLElement} */
const fileAndLine = (file, line) =>
  el("span", { class: "place mono", title: `${file}:${line}` }, span("clip", file), span("", `:${line}`));

/** Sets what is between backticks as code. @type {(text: string) => Child[]} */
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));

/** @type {(text: string) => HTMLElement} */
const hint = (text) => el("p", { class: "hint" }, withCode(text));

/** @type {(id: string, title: Child[], ...content: (Child | Child[])[]) => HTMLElement} */
const card = (id, [title, ...rest], ...content) =>
  el("section", { id, class: "card" }, el("div", { class: "heading" }, el("h3", {}, title), rest), ...content);

/** @type {(id: string, lines: string[]) => Child} */
const notices = (id, lines) =>
  lines.length > 0 && el("div", { id, class: "card notice", tabindex: 0 }, lines.map((line) => el("p", {}, withCode(line))));

/** @type {(share: number, colour?: string) => HTMLElement} */
const track = (share, colour = "heat") =>
  el("span", { class: "track" }, el("i", { style: `width:${share * 100 || 0}%;background:var(--${colour})` }));

/** Whether a click ends the selecting of text, and so chooses nothing. */
const isSelecting = () => !(getSelection()?.isCollapsed ?? true);

/** @type {<T>(items: T[], measure: (item: T) => number) => number} */
const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);

/** `items` must not be empty. @type {<T>(items: T[], measure: (item: T) => number) => T} */
const most = (items, measure) => items.reduce((a, b) => (measure(b) > measure(a) ? b : a));

const embeddedData = () => JSON.parse(document.getElementById("data")?.textContent ?? "");
