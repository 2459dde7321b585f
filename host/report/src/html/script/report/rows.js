// Source and IR as rows of text, with figures beside them.

const ROW_HEIGHT = 20;

/**
 * A row with a `spot` can be chosen. `heat` is what colours it.
 * @typedef {{text: string, kind: string, number?: number, runs?: number, own?: number, all?: number, heat?: number,
 *   lanes?: ?number, access?: Access, frames?: At[], block?: number, spot?: Spot}} Row
 */

/** The style that colours `value`. The root keeps lukewarm code visible beside the hottest. */
/** @type {(value: number, hottest: number) => string} */
const heat = (value, hottest) => `--level:${Math.sqrt(value / hottest || 0).toFixed(3)}`;

/** @type {(body: Counts, block: number) => number} */
const blockInstructions = (body, block) => body.blocks[block] * body.code.blocks[block].instructions.length;

/** `lines` are those of the file with this `text`. @type {(text: string[], lines: Line[], accesses?: Access[]) => Row[]} */
const sourceRows = (text, lines, accesses = []) => {
  const counted = new Map(lines.map((line) => [line.at[1], line]));
  const numbers = [...new Set([...text.map((_, at) => at + 1), ...counted.keys()])].sort((a, b) => a - b);
  return numbers.flatMap((number) => {
    const [line, code] = [counted.get(number), text[number - 1] ?? ""];
    if (!line) return [{ text: code, kind: "idle", number }];
    const { runs, own, all, lanes, at, remarks } = line;
    const indent = code.slice(0, code.length - code.trimStart().length);
    const access = accesses.find(({ spot }) => samePlace(at, spot?.line));
    return [
      { text: code, kind: "", number, runs, own, all, heat: all, lanes, access, frames: [at], spot: { line: at } },
      ...[...new Set(remarks)].map((remark) => ({ text: `${indent}↳ ${remark}`, kind: "remark" })),
    ];
  });
};

/** @type {(body: Counts, warpSize: number) => Row[]} */
const irRows = (body, warpSize) => {
  const { blocks, edges } = body.code;
  /** @type {number[][]} */
  const ways = blocks.map(() => []);
  edges.forEach((edge, id) => ways[edge.from].push(id));
  return blocks.flatMap(({ label, instructions }, block) => {
    const [runs, own] = [body.blocks[block], blockInstructions(body, block)];
    const lanes = body.warps[block] ? runs / body.warps[block] / warpSize : null;
    const forks = runs && ways[block].length > 1 ? ways[block] : [];
    return [
      { text: `${label}:`, kind: "label", runs, own, heat: own, lanes, block, spot: blockSpot(body, block) },
      ...instructions.map(([text, guard, frames]) => ({
        text: `  ${text}`, kind: runs ? "" : "idle", heat: own, frames, block, number: frames[0]?.[1],
        runs: guard === null ? undefined : body.guards[guard], spot: blockSpot(body, block, frames[0]),
      })),
      ...forks.map((id) => {
        const { to, exit } = edges[id];
        const way = `${percent(body.edges[id] / runs)} to ${to === null ? exit : blocks[to].label}`;
        return { text: `  ↳ ${way}`, kind: "remark", runs: body.edges[id] };
      }),
    ];
  });
};

/** @typedef {{title: string, width: number, has: (row: Row) => unknown, cell: (row: Row) => Child}} Gutter */

/** @type {(whole: number, isEstimate: boolean) => Gutter[]} */
const gutters = (whole, isEstimate) => {
  /** @type {(value: number | undefined) => Child} */
  const part = (value) => Boolean(value) && el("span", { title: `${exact(value ?? 0)} instructions` }, percent((value ?? 0) / whole));
  /** @type {(row: Row) => Child} */
  const memory = ({ access: own }) => own && el("span",
    { class: own.is_wasteful ? "bad" : null, title: `${own.kind}: ${own.pieces[1]} ${own.unit} a request, ideal ${own.ideal[1]}` },
    `${own.pieces[1]}/${own.ideal[1]}`);
  return [
    { title: "Runs", width: 7, has: (row) => row.runs !== undefined,
      cell: ({ runs, spot }) => (runs === 0 && spot ? span("bad", "never") : showKey(runs)) },
    { title: "Own", width: 5, has: (row) => row.own, cell: (row) => part(row.own) },
    { title: "With inlined", width: 11, has: (row) => (row.all ?? 0) > (row.own ?? 0), cell: (row) => part(row.all) },
    { title: "Lanes", width: 6, has: (row) => row.lanes, cell: ({ lanes }) => Boolean(lanes) && (isEstimate ? "~" : "") + percent(lanes ?? 0) },
    { title: "Memory", width: 9, has: (row) => row.access, cell: memory },
  ];
};

/** Rows that are chosen by a click or by the arrow keys. */
class Listing {
  /** @param {string} label @param {Gutter[]} all */
  constructor(label, all) {
    this.all = all;
    /** @type {Row[]} */
    this.rows = [];
    /** @type {(row: Row) => boolean} */
    this.isChosen = () => false;
    this.cursor = -1;
    this.viewport = new TextViewport(label, ROW_HEIGHT, (by) => this.step(by));
    this.titles = el("div", { class: "row titles" });
    this.help = el("div");
    this.node = el("div", { class: "listing" }, this.titles, this.viewport.node, this.help);
  }

  /** @param {Row[]} rows */
  show(rows) {
    this.rows = rows;
    const digits = String(rows.reduce((last, row) => Math.max(last, row.number ?? 0), 0)).length;
    /** @type {Gutter} */
    const line = { title: "Line", width: Math.max(4, digits), has: (row) => row.number, cell: (row) => span("dim", String(row.number ?? "")) };
    const shown = [...this.all, line].filter(({ has }) => rows.some(has));
    const hottest = rows.reduce((top, row) => Math.max(top, row.heat ?? 0), 1);
    /** @type {(cell: (gutter: Gutter) => Child) => HTMLElement} */
    const gutter = (cell) => el("span", { class: "gutter" }, shown.map((own) => el("span", { style: `width:${own.width + 1}ch` }, cell(own))));
    this.titles.replaceChildren(gutter(({ title }) => el("small", { title: helpFor(title) }, title)));
    this.help.replaceChildren(glossary(shown.map(({ title }) => title)));
    this.viewport.show(rows.length, (first, end) => rows.slice(first, end).map((row, at) => el("div", {
      class: `row ${row.kind} ${row.spot ? "leads" : ""} ${this.isChosen(row) ? "chosen" : ""}`,
      style: heat(row.heat ?? 0, hottest),
      click: () => isSelecting() || this.choose(first + at),
    }, gutter(({ cell }) => cell(row)), span("text", row.text || " "))));
  }

  /** @param {number} at */
  choose(at) {
    const spot = this.rows[at]?.spot;
    if (!spot) return;
    this.cursor = at;
    remember(spotFields(spot));
    this.node.dispatchEvent(new Event("choice", { bubbles: true }));
  }

  /** @param {number} by */
  step(by) {
    let at = this.cursor + by;
    while (this.rows[at] && !this.rows[at].spot) at += by;
    this.choose(at);
  }

  /** Marks the rows that are chosen, and shows the one that `isBest`. @param {(row: Row) => boolean} isChosen */
  mark(isChosen, isBest = isChosen) {
    this.isChosen = isChosen;
    if (!this.rows[this.cursor] || !isChosen(this.rows[this.cursor])) {
      const best = this.rows.findIndex(isBest);
      this.cursor = best >= 0 ? best : this.rows.findIndex(isChosen);
    }
    this.viewport.reveal(this.cursor);
    [...this.viewport.window.children].forEach((node, at) => node.classList.toggle("chosen", isChosen(this.rows[this.viewport.first + at])));
  }
}

/** @param {number} file */
const missingSource = (file) =>
  !model.files[file].lines && hint(`The text of ${model.files[file].path} was not found. If it has moved, say where with \`--source-map OLD=NEW\`.`);

/** A whole file outside any kernel, which opens `at` a line. @param {At} at @param {Line[]} lines @param {number} instructions */
async function fileCard(at, lines, instructions) {
  const listing = new Listing("Source", gutters(instructions, false));
  listing.show(sourceRows(await loadLines(at[0]), lines));
  const follow = () => listing.mark((row) => row.number === (addressedLine() ?? at)[1]);
  const node = card("source", ["Source", named(model.files[at[0]].path)], missingSource(at[0]), listing.node);
  return { node: fill(node, { choice: follow }, []), follow };
}
