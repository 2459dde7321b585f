// Elements, numbers, tables and scrolling lists. Text only ever enters the page as text nodes.

/** @type {Model} */
const model = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** @typedef {Node | string | null | false} Child */
/** @typedef {Record<string, string | number | null | ((event: any) => void)>} Attributes */

/** @type {<E extends Element>(node: E, attributes: Attributes, children: Child[]) => E} */
const fill = (node, attributes, children) => {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null) node.setAttribute(name, String(value));
  }
  for (const child of children) if (child) node.append(child);
  return node;
};

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
const el = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(classes: string, text: string) => HTMLElement} */
const span = (classes, text) => el("span", { class: classes }, text);

/** @type {(name: string) => HTMLElement} */
const named = (name) => el("span", { class: "mono clip", title: name }, name);

/** @type {(id: string, title: Child[], ...content: Child[]) => HTMLElement} */
const card = (id, [title, ...rest], ...content) =>
  el("section", { id, class: "card" },
    el("div", { class: "heading" }, el("h3", {}, title), ...rest), ...content);

/** @type {<T>(items: T[], measure: (item: T) => number) => number} */
const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);

/** @type {<T>(items: T[], measure: (item: T) => number) => T} */
const most = (items, measure) => items.reduce((a, b) => (measure(b) > measure(a) ? b : a));

/** @type {(value: number) => string} */
const decimal = (value) =>
  value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : value >= 0.1 || !value ? 2 : 3);

/** @type {(value: number, step: number, units: string[]) => string} */
const scaled = (value, step, [unit, ...larger]) =>
  value / step >= 999.5 && larger.length
    ? scaled(value / step, step, larger)
    : `${decimal(value / step)} ${unit}`;

const grouping = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });
/** @type {(value: number) => string} */
const exact = (value) => grouping.format(value);
/** @type {(value: number) => string} */
const count = (value) => (value < 1e5 ? exact(value) : scaled(value, 1e3, [..."kMGTPE"]));
/** @type {(value: number) => string} */
const bytes = (value) =>
  value < 1024 ? `${value} B` : scaled(value, 1024, [..."KMGTPE"].map((unit) => `${unit}iB`));
/** @type {(ns: ?number) => string} */
const time = (ns) => (ns === null ? "" : ns < 1e3 ? `${ns} ns` : scaled(ns, 1e3, ["µs", "ms", "s"]));
/** @type {(share: ?number) => string} */
const percent = (share) => {
  if (share === null) return "";
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(share * 100 || 0)}%`;
};
/** @type {(kernel: Kernel, share: ?number) => string} */
const ofLanes = (kernel, share) => (kernel.estimated && share !== null ? "~" : "") + percent(share);
/** @type {(text: string, length: number) => string} */
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
/** @type {(file: number) => string} */
const fileName = (file) => model.files[file].path.replace(/.*[/\\]/, "");
/** @type {(place: Place) => string} */
const spell = ([file, line]) => `${fileName(file)}:${line}`;

/** The style that colours `value`. The root keeps lukewarm code visible beside the hottest. */
/** @type {(value: number, hottest: number) => string} */
const heat = (value, hottest) => `--level:${Math.sqrt(value / hottest || 0).toFixed(3)}`;

/** @type {(value: ?number) => Child} */
const rounded = (value) => value !== null && el("span", { title: exact(value) }, count(value));

/** @type {(share: number, colour?: string) => HTMLElement} */
const track = (share, colour = "heat") =>
  el("span", { class: "track" },
    el("i", { style: `width:${share * 100 || 0}%;background:var(--${colour})` }));

/** @type {(value: number, whole: number) => HTMLElement} */
const meter = (value, whole) =>
  el("span", { class: "meter" },
    rounded(value), track(value / whole), span("dim", percent(value / whole)));

/**
 * @template T
 * @typedef {{title: string, key: (row: T) => string | number | null, show?: (row: T) => Child}} Column
 */

/**
 * A table that sorts by any column. A column whose keys are all null is left out.
 * @template T
 * @param {T[]} items
 * @param {Column<T>[]} all
 * @param {string} order The title of the column to sort by at first.
 * @param {(item: T) => void} [choose]
 */
function table(items, all, order, choose) {
  const columns = all.filter(({ key }) => items.some((item) => key(item) !== null));
  const kinds = columns.map(({ key }) => (typeof key(items[0]) === "string" ? "text" : ""));
  const rows = new Map(items.map((item) => {
    const cells = columns.map(({ key, show }, at) => {
      const value = key(item);
      const plain = () => (typeof value === "string" ? named(value) : rounded(value));
      return el("td", { class: kinds[at] }, show ? show(item) : plain());
    });
    /** @type {Attributes} */
    const actions = choose ? {
      tabindex: 0,
      click: () => choose(item),
      keydown: (event) => event.key === "Enter" && choose(item),
    } : {};
    return [item, el("tr", actions, ...cells)];
  }));
  const body = el("tbody");
  /** @param {number} at */
  const sort = (at) => {
    const before = heads[at].getAttribute("aria-sort");
    const rises = before ? before === "descending" : kinds[at] === "text";
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[at].setAttribute("aria-sort", rises ? "ascending" : "descending");
    const keyed = [...rows].map(([item, row]) => ({ key: columns[at].key(item) ?? -1, row }));
    keyed.sort((a, b) => (Number(a.key > b.key) - Number(a.key < b.key)) * (rises ? 1 : -1));
    keyed.forEach(({ row }) => body.append(row));
  };
  const heads = columns.map(({ title }, at) =>
    el("th", { class: kinds[at] }, el("button", { click: () => sort(at) }, title)));
  sort(Math.max(0, columns.findIndex(({ title }) => title === order)));
  const head = el("thead", {}, el("tr", {}, ...heads));
  return { rows, node: el("div", { class: "scroll" }, el("table", {}, head, body)) };
}

/** A list of any length, of which only the rows in view are in the page. */
class Viewport {
  /** @param {number} rowHeight */
  constructor(rowHeight) {
    this.rowHeight = rowHeight;
    this.length = 0;
    /** @type {(first: number, end: number) => Node[]} */
    this.draw = () => [];
    this.window = el("div", { class: "window" });
    this.extent = el("div");
    this.node = el("div", { class: "viewport", tabindex: 0, scroll: () => this.paint() },
      this.extent, this.window);
    new ResizeObserver(() => this.paint()).observe(this.node);
  }

  /** @param {number} length @param {(first: number, end: number) => Node[]} draw */
  show(length, draw) {
    Object.assign(this, { length, draw });
    this.extent.style.height = `${length * this.rowHeight}px`;
    this.window.replaceChildren();
    this.node.scrollTop = 0;
    this.paint();
  }

  /** Scrolls to `row`, unless it is well in view. @param {number} row */
  reveal(row) {
    const { scrollTop, clientHeight } = this.node;
    const top = row * this.rowHeight;
    if (row >= 0 && (top < scrollTop || top + this.rowHeight > scrollTop + clientHeight)) {
      this.node.scrollTop = top - clientHeight / 3;
    }
    this.paint();
  }

  paint() {
    const { scrollTop, clientHeight } = this.node;
    const first = Math.max(0, Math.floor(scrollTop / this.rowHeight) - 8);
    const end = Math.min(this.length, Math.ceil((scrollTop + clientHeight) / this.rowHeight) + 8);
    this.window.style.top = `${first * this.rowHeight}px`;
    this.window.replaceChildren(...this.draw(first, end));
  }
}
