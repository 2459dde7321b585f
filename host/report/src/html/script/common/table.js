// Tables that sort, filter and lead somewhere.

/** A table starts with so many rows, and says so. */
const FIRST_ROWS = 100;

/**
 * A column sorts by its `key`, and shows that too unless it has a `show`. One with no key at all is left out.
 * `kind` is a class: `text` and `prose` stand on the left, and `wide` ones go in a narrow window.
 * @template T
 * @typedef {{title: string, key: (row: T) => Key, show?: (row: T) => Child, kind?: string}} Column
 */
/** @typedef {string | number | Figure | [string, number] | null | undefined} Key */

const collator = new Intl.Collator("en", { numeric: true });

/** @type {(a: NonNullable<Key>, b: NonNullable<Key>) => number} */
const compareKeys = (a, b) => {
  if (Array.isArray(a) && Array.isArray(b)) return compareKeys(a[0], b[0]) || compareKeys(a[1], b[1]);
  return typeof a === "number" && typeof b === "number" ? a - b : collator.compare(String(a), String(b));
};

/** @type {(key: Key) => Child} */
const showKey = (key) => {
  if (typeof key === "string") return named(key);
  if (typeof key === "number") return showKey(counted(key));
  if (!key) return null;
  if (typeof key[0] === "string") return fileAndLine(key[0], key[1]);
  return el("span", { title: Number.isInteger(key[0]) ? exact(key[0]) : null }, String(key[1]));
};

/** `figure`, and its share of `whole`. @type {(figure: Figure, whole: number) => HTMLElement} */
const meter = (figure, whole) =>
  el("span", { class: "meter" }, showKey(figure), track(figure[0] / whole), span("dim", percent(figure[0] / whole)));

/** @template T */
class Table {
  /**
   * @param {string} id The address has its order under this name.
   * @param {T[]} items
   * @param {Column<T>[]} columns
   * @param {{order?: string, target?: (item: T) => Fields | null}} options
   *   The title to sort by at first, after a `-` for the greatest first; and where a row leads.
   */
  constructor(id, items, columns, { order = "", target }) {
    this.id = id;
    this.items = items;
    this.target = target;
    this.columns = columns.filter(({ key }) => items.some((item) => (key(item) ?? null) !== null));
    this.order = address().get(`sort-${id}`) ?? order;
    this.limit = FIRST_ROWS;
    /** @type {(item: T) => boolean} */
    this.matches = () => true;
    this.heads = this.columns.map((column) => el("th", { class: column.kind, scope: "col" },
      el("button", { title: helpFor(column.title), click: () => this.sortBy(column) }, column.title)));
    this.body = el("tbody");
    this.status = el("p", { class: "status", role: "status" });
    this.scroller = el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, this.heads)), this.body));
    this.node = el("div", { class: "table" }, this.scroller, this.status, glossary(this.columns.map(({ title }) => title)));
    this.draw();
  }

  /** @param {Column<T>} column */
  sortBy({ title, kind }) {
    const [first, second] = /text|prose/.test(kind ?? "") ? [title, `-${title}`] : [`-${title}`, title];
    this.order = this.order === first ? second : first;
    remember({ [`sort-${this.id}`]: this.order });
    this.draw();
    this.scroller.scrollTop = 0;
  }

  /** Those that match, in order. Rows without the key come last either way. */
  shown() {
    const items = this.items.filter(this.matches);
    const column = this.columns.find(({ title }) => title === this.order.replace(/^-/, ""));
    if (!column) return items;
    const sign = this.order.startsWith("-") ? -1 : 1;
    const keyed = items.map((item) => ({ item, key: column.key(item) ?? null }));
    keyed.sort((a, b) =>
      a.key === null || b.key === null ? Number(a.key === null) - Number(b.key === null) : sign * compareKeys(a.key, b.key));
    return keyed.map(({ item }) => item);
  }

  draw() {
    this.columns.forEach(({ title }, at) => {
      const way = { [title]: "ascending", [`-${title}`]: "descending" }[this.order];
      this.heads[at].ariaSort = typeof way === "string" ? way : null;
    });
    const shown = this.shown();
    this.body.replaceChildren(...shown.slice(0, this.limit).map((item) => this.row(item)));
    this.status.replaceChildren();
    if (!shown.length) fill(this.status, {}, [`None of the ${exact(this.items.length)} rows matches.`]);
    if (shown.length <= this.limit) return;
    const showMore = () => {
      this.limit *= 10;
      this.draw();
    };
    const more = shown.length > 10 * this.limit ? "Show more" : "Show all";
    fill(this.status, {}, [`The first ${exact(this.limit)} of ${exact(shown.length)} rows. `,
      el("button", { class: "button", click: showMore }, more)]);
  }

  /** @param {T} item */
  row(item) {
    const target = () => this.target?.(item) ?? {};
    const leads = Boolean(this.target?.(item));
    const cells = this.columns.map(({ key, show, kind }, at) => {
      const content = show ? show(item) : showKey(key(item));
      return el("td", { class: kind }, leads && at === 0 ? link(target, content) : content);
    });
    return el("tr", leads ? { class: "leads", click: () => isSelecting() || go(target()) } : {}, cells);
  }

  /** A box that keeps the rows whose `text` has its words. Enter opens the only one. @param {(item: T) => string} text */
  filter(text) {
    const input = el("input", { class: "end", type: "search", placeholder: "Filter", "aria-label": "Filter" });
    const apply = () => {
      const words = input.value.toLowerCase().split(/\s+/);
      this.matches = (item) => words.every((word) => text(item).toLowerCase().includes(word));
      this.draw();
    };
    input.value = address().get("filter") ?? "";
    if (input.value) apply();
    return fill(input, {
      input: () => {
        remember({ filter: input.value });
        apply();
      },
      keydown: (event) => {
        const [only, ...others] = event.key === "Enter" ? this.shown() : [];
        const target = only && !others.length && this.target?.(only);
        if (target) go(target);
      },
    }, []);
  }
}
