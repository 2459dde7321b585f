// Source, IR and flow graph side by side. Choosing something in one shows it in the others.

/** @typedef {{text: string, kind: string, runs?: number, work?: number, lanes?: ?number,
 *   at?: string, frames?: Place[], block?: number}} Row */

/** @type {(a: Place, b: ?Place) => boolean} */
const samePlace = (a, b) => a[0] === b?.[0] && a[1] === b[1];

/** @type {(kernel: Kernel, file: number) => Row[]} */
const sourceRows = (kernel, file) => {
  const text = model.files[file].lines ?? [];
  const lines = new Map(kernel.lines.filter(({ at }) => at[0] === file).map((l) => [l.at[1], l]));
  const numbers = [...new Set([...text.map((_, at) => at + 1), ...lines.keys()])];
  return numbers.sort((a, b) => a - b).flatMap((number) => {
    const [line, code] = [lines.get(number), text[number - 1] ?? ""];
    if (!line) return [{ text: code, kind: "idle", at: String(number) }];
    const indent = code.slice(0, code.length - code.trimStart().length);
    const { runs, all: work, lanes, at } = line;
    return [
      { text: code, kind: "live", runs, work, lanes, at: String(number), frames: [at] },
      ...line.remarks.slice(0, 3).map((remark) => ({ text: `${indent}↳ ${remark}`, kind: "remark" })),
    ];
  });
};

/** @type {(body: Counts, warpSize: number) => Row[]} */
const irRows = (body, warpSize) => {
  const code = model.code[body.code];
  /** @type {number[][]} */
  const ways = code.blocks.map(() => []);
  code.edges.forEach((edge, id) => ways[edge.from].push(id));
  return code.blocks.flatMap(({ label, instructions }, block) => {
    const [runs, work] = [body.blocks[block], blockInstructions(body, block)];
    const lanes = body.warps[block] ? runs / body.warps[block] / warpSize : null;
    const forks = runs && ways[block].length > 1 ? ways[block] : [];
    return [
      { text: `${label}:`, kind: "live label", runs, work, lanes, block },
      ...instructions.map(([text, guard, frames]) => ({
        text: `  ${text}`, kind: runs ? "live" : "live idle", frames, block,
        runs: guard === null ? undefined : body.guards[guard], at: frames[0]?.[1].toString(),
      })),
      ...forks.map((id) => {
        const { to, exit } = code.edges[id];
        const way = `${percent(body.edges[id] / runs)} to ${to === null ? exit : code.blocks[to].label}`;
        return { text: `  ↳ ${way}`, kind: "remark", runs: body.edges[id] };
      }),
    ];
  });
};

class Panes {
  /** @param {Kernel} kernel */
  constructor(kernel) {
    this.kernel = kernel;
    /** @type {{file: number, body: ?Counts, place: ?Place, block: number}} */
    this.chosen = { file: -1, body: null, place: null, block: -1 };
    /** @type {{source: Row[], ir: Row[]}} */
    this.rows = { source: [], ir: [] };
    this.source = new Viewport(20);
    this.ir = new Viewport(20);
    this.graph = new Viewport(GRAPH_ROW);
    const files = [...new Set(kernel.lines.map(({ at }) => at[0]))];
    this.files = fill(document.createElement("select"),
      { "aria-label": "File", change: ({ target }) => this.showFile(Number(target.value)) },
      files.map((file) => el("option", { value: file, title: model.files[file].path },
        fileName(file) + (model.files[file].lines ? "" : " (not found)"))));
    this.bodies = fill(document.createElement("select"),
      { "aria-label": "Function", change: ({ target }) => this.showBody(kernel.bodies[target.value]) },
      kernel.bodies.map((body, value) => el("option", { value }, model.code[body.code].name)));
    const titles = () => el("div", { class: "row titles" }, span("count", "runs"), span("part", "instr"),
      kernel.lanes !== null && span("part", "lanes"), span("at", "line"));
    const hasSource = files.some((file) => model.files[file].lines);
    this.node = el("div", { class: hasSource ? "panes" : "panes no-source" },
      hasSource && card("source", ["Source", this.files], titles(), this.source.node),
      card("ir", [kernel.ir, this.bodies], titles(), this.ir.node),
      card("graph", ["Flow graph"],
        el("div", { class: "row titles" }, span("text", "   visits of blocks and edges")), this.graph.node));
  }

  /**
   * @param {Viewport} viewport @param {Row[]} rows
   * @param {(row: Row) => boolean} isChosen @param {(row: Row) => void} choose
   */
  list(viewport, rows, isChosen, choose) {
    const { instructions, lanes } = this.kernel;
    const hottest = most([1, ...rows.map((row) => row.work ?? 0)], (work) => work);
    const body = this.chosen.body;
    viewport.show(rows.length, (first, end) => rows.slice(first, end).map((row) => {
      const work = body && row.block !== undefined ? blockInstructions(body, row.block) : row.work;
      const never = row.runs === 0 && row.work !== undefined;
      return el("div", {
        class: `row ${row.kind} ${isChosen(row) ? "chosen" : ""}`,
        style: heat(work ?? 0, hottest),
        click: () => choose(row),
      },
      el("span", { class: never ? "count never" : "count" }, never ? "never" : rounded(row.runs ?? null)),
      el("span", { class: "part heat", title: row.work ? `${exact(row.work)} instructions` : null },
        row.work ? percent(row.work / instructions) : ""),
      lanes !== null && span("part", ofLanes(this.kernel, row.lanes ?? null)),
      el("span", { class: "at", title: row.frames?.map(spell).join(", inlined at ") ?? null }, row.at ?? ""),
      span("text heat", row.text));
    }));
  }

  /** @param {Row} row */
  isAtChosenPlace(row) {
    return row.frames?.some((frame) => samePlace(frame, this.chosen.place)) ?? false;
  }

  /** @param {number} file */
  showFile(file) {
    if (this.chosen.file === file) return;
    this.chosen.file = file;
    this.files.value = String(file);
    const rows = (this.rows.source = sourceRows(this.kernel, file));
    this.list(this.source, rows, (row) => this.isAtChosenPlace(row),
      (row) => row.frames && this.chooseLine(row.frames[0]));
    this.source.reveal(rows.indexOf(most(rows, (row) => row.work ?? -1)));
  }

  /** @param {Counts} body */
  showBody(body) {
    if (this.chosen.body === body) return;
    Object.assign(this.chosen, { body, block: -1 });
    this.bodies.value = String(this.kernel.bodies.indexOf(body));
    this.rows.ir = irRows(body, this.kernel.warp_size);
    this.list(this.ir, this.rows.ir,
      (row) => (row.frames ? this.isAtChosenPlace(row) : row.block === this.chosen.block),
      (row) => row.block !== undefined && this.choose(body, row.block, row.frames?.[0] ?? null, row));
    const view = () => ({ width: Math.max(this.graph.node.clientWidth, 360), chosen: this.chosen.block });
    this.graph.show(body.blocks.length, flowGraph(body, view, (block) => this.chooseBlock(body, block)));
  }

  /** @param {Counts} body @param {number} block @param {?Place} place @param {Row} [row] */
  choose(body, block, place, row) {
    this.showBody(body);
    Object.assign(this.chosen, { block, place });
    if (place) this.showFile(place[0]);
    this.source.reveal(this.rows.source.findIndex((line) => this.isAtChosenPlace(line)));
    this.ir.reveal(this.rows.ir.findIndex((other) => (row ? other === row : other.block === block)));
    this.graph.reveal(model.code[body.code].blocks[block].row);
  }

  /** @param {Counts} body @param {number} block */
  chooseBlock(body, block) {
    const { instructions } = model.code[body.code].blocks[block];
    this.choose(body, block, instructions.findLast(([, , frames]) => frames.length)?.[2][0] ?? null);
  }

  /** Shows the block in which most of the line's instructions ran. @param {Place} place */
  chooseLine(place) {
    const blocks = this.kernel.bodies.flatMap((body) =>
      model.code[body.code].blocks.map(({ instructions }, block) => {
        const here = instructions.filter(([, , frames]) => frames.some((at) => samePlace(at, place)));
        return { body, block, weight: here.length * (body.blocks[block] + 0.001) };
      }));
    const { body, block, weight } = most(blocks, ({ weight }) => weight);
    if (weight) this.choose(body, block, place);
    this.ir.reveal(this.rows.ir.findIndex((row) => row.block === block && this.isAtChosenPlace(row)));
  }
}
