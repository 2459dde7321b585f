// Source beside IR or the flow graph. What the address chooses is shown in all of them.

/** @typedef {{place: ?At, body: Counts, block: number}} Choice */

/** The block in which most of the instructions of `place` ran. @param {Counts[]} bodies @param {At} place */
function busiestBlock(bodies, place) {
  const blocks = bodies.flatMap((body) => body.code.blocks.map(({ instructions }, block) => {
    const own = instructions.filter(([, , frames]) => frames.some((at) => samePlace(at, place)));
    return { body, block, weight: own.length * (body.blocks[block] + 0.001) };
  }));
  const busiest = most(blocks, ({ weight }) => weight);
  return busiest.weight ? busiest : { body: bodies[0], block: -1 };
}

/** What the address names, or else what is hottest. @type {(detail: Detail) => Choice} */
const addressedChoice = ({ bodies, lines }) => {
  const [place, fields] = [addressedLine(), address()];
  const body = bodies.find(({ id }) => String(id) === fields.get("function"));
  const block = body?.code.blocks.findIndex(({ label }) => label === fields.get("block")) ?? -1;
  if (body && block >= 0) {
    const placed = body.code.blocks[block].instructions.findLast(([, , frames]) => frames.length);
    return { body, block, place: place ?? placed?.[2][0] ?? null };
  }
  const line = place ?? (lines.length ? most(lines, ({ own }) => own).at : null);
  if (line) return { place: line, ...busiestBlock(bodies, line) };
  return { place: null, body: bodies[0], block: hottestBlock(bodies[0]) };
};

class Panes {
  /** @param {Detail} detail It must have a function. */
  constructor(detail) {
    this.detail = detail;
    /** @type {{file: number, body: ?Counts, block: number}} */
    this.shown = { file: -1, body: null, block: -1 };
    this.source = new Listing("Source", gutters(detail.instructions, detail.is_estimate));
    this.ir = new Listing(detail.ir, gutters(detail.instructions, detail.is_estimate));
    this.graph = new Viewport("Flow graph", GRAPH_ROW, (by) => this.stepBlock(by));
    const files = [...new Set(detail.lines.map(({ at }) => at[0]))];
    this.files = el("select", { "aria-label": "File", change: () => this.chooseFile(Number(this.files.value)) },
      files.map((file) => el("option", { value: file, title: model.files[file].path }, model.files[file].name)));
    this.bodies = el("select", { "aria-label": "Function", change: () => this.chooseBody(detail.bodies[Number(this.bodies.value)]) },
      detail.bodies.map(({ code }, value) => el("option", { value }, code.name)));
    this.missing = el("div");
    this.tabs = el("span");
    const { unplaced, instructions } = detail;
    const lineless = files.length
      ? unplaced > 0 && `${count(unplaced)} instructions (${percent(unplaced / instructions)}) have no line. The IR shows them.`
      : "The module has no source lines. Compile it with `-gline-tables-only` (clang), `-lineinfo` (nvcc) or `-g`.";
    this.node = el("div", { id: "code", class: files.length ? "columns" : "", choice: () => this.follow() },
      files.length > 0 && card("source", ["Source", this.files], this.missing, this.source.node, lineless && hint(lineless)),
      card("ir", [this.tabs, this.bodies], !files.length && lineless && hint(lineless), this.ir.node, this.graph.node));
  }

  /** @param {Spot} spot */
  choose(spot) {
    remember(spotFields(spot));
    this.follow();
  }

  /** @param {number} file */
  chooseFile(file) {
    this.choose({ line: most(this.detail.lines.filter(({ at }) => at[0] === file), ({ all }) => all).at });
  }

  /** @param {Counts} body */
  chooseBody(body) {
    this.choose(blockSpot(body, hottestBlock(body)));
  }

  /** @param {number} by */
  stepBlock(by) {
    const { body, block } = this.shown;
    const next = body?.code.order[(body.code.blocks[block]?.row ?? -1) + by];
    if (body && next !== undefined) this.choose(blockSpot(body, next));
  }

  async follow() {
    const { place, body, block } = addressedChoice(this.detail);
    const isGraph = address().get("pane") === "graph";
    showTabs(this.tabs, "Panes", "pane", [[this.detail.ir, "ir"], ["Flow graph", "graph"]]);
    [this.ir.node.hidden, this.graph.node.hidden] = [isGraph, !isGraph];
    if (place && place[0] !== this.shown.file) await this.showFile(place[0]);
    if (body !== this.shown.body) this.showBody(body);
    this.shown.block = block;
    /** @param {Row} row */
    const isAtPlace = (row) => row.frames?.some((frame) => samePlace(frame, place)) ?? false;
    this.source.mark((row) => row.number !== undefined && row.number === place?.[1]);
    this.ir.mark((row) => (row.frames?.length ? isAtPlace(row) : row.block === block), (row) => row.block === block && isAtPlace(row));
    this.graph.reveal(body.code.blocks[block]?.row ?? -1);
  }

  /** @param {number} file */
  async showFile(file) {
    const lines = this.detail.lines.filter(({ at }) => at[0] === file);
    this.source.show(sourceRows(await loadLines(file), lines, this.detail.accesses));
    this.missing.replaceChildren(missingSource(file) || "");
    this.files.value = String((this.shown.file = file));
  }

  /** @param {Counts} body */
  showBody(body) {
    this.shown.body = body;
    this.bodies.value = String(this.detail.bodies.indexOf(body));
    this.ir.show(irRows(body, this.detail.warp_size));
    const view = () => ({ width: Math.max(this.graph.node.clientWidth, 360), chosen: this.shown.block });
    this.graph.show(body.blocks.length, flowGraph(body, view, (block) => this.choose(blockSpot(body, block))));
  }
}

/**
 * Fills `into` with tabs for one `field` of the address, once, and marks the present one. Returns its value.
 * @param {HTMLElement} into @param {string} label @param {string} field @param {[title: string, value: string][]} all
 */
function showTabs(into, label, field, all) {
  const present = all.find(([, value]) => value === address().get(field)) ?? all[0];
  if (!into.firstChild) into.append(tabs(label, all.map(([title, value]) => [title, () => here({ [field]: value }), false])));
  into.querySelectorAll("a").forEach((tab, at) => (tab.ariaCurrent = all[at] === present ? "true" : null));
  return present[1];
}
