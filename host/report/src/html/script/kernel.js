// One kernel, in detail.

/** The most rows in a table of one kernel. */
const TABLE_ROWS = 100;

/** @type {<T>(items: T[], measure: (item: T) => number, limit?: number) => T[]} */
const hottest = (items, measure, limit = TABLE_ROWS) =>
  items.filter(measure).sort((a, b) => measure(b) - measure(a)).slice(0, limit);

/** @param {[string, number][]} parts @param {number} whole @param {(name: string) => string} colour */
function bars(parts, whole, colour) {
  const shown = hottest(parts, ([, value]) => value, 10);
  return el("div", { class: "content bars" }, ...shown.flatMap(([name, value]) => [
    named(name), track(value / shown[0][1], colour(name)),
    el("span", { class: "number" }, rounded(value)), span("number dim", percent(value / whole)),
  ]));
}

/** @param {Kernel} kernel */
function summary({ facts, findings, classes, opcodes, instructions }) {
  return el("div", { class: "cards summary" },
    card("facts", ["Summary"], el("div", { class: "content" },
      el("dl", {}, ...facts.flatMap(([label, text]) => [el("dt", {}, label), el("dd", {}, text)])),
      el("ul", { class: "findings" }, ...findings.map(({ at, message }) =>
        el("li", {}, at && span("mono", at), message))))),
    card("classes", ["Classes"], bars(Object.entries(classes), instructions, (name) => name)),
    card("opcodes", ["Opcodes"], bars(opcodes, instructions, () => "accent")));
}

/** @param {Kernel} kernel @param {Panes} panes */
function hotSpots(kernel, panes) {
  /** @type {<T>(id: string, title: string, rows: T[], columns: Column<T>[], order: string,
   *   choose: (row: T) => void) => Child} */
  const spot = (id, title, rows, columns, order, choose) =>
    rows.length > 0 && card(id, [title], table(rows, columns, order, (row) => {
      choose(row);
      panes.node.scrollIntoView({ block: "nearest" });
    }).node);
  /** @type {<T>(key: (row: T) => number) => Column<T>} */
  const instructions = (key) =>
    ({ title: "Instructions", key, show: (row) => meter(key(row), kernel.instructions) });
  const loops = kernel.bodies.flatMap((body) => body.loops.map((loop) => ({ body, ...loop })));
  const branches = kernel.bodies.flatMap((body) => body.branches.map((way) => ({ body, ...way })));
  return el("div", { class: "cards" },
    spot("lines", "Hottest lines", hottest(kernel.lines, (line) => line.own), [
      { title: "Line", key: (line) => spell(line.at) },
      instructions((line) => line.own),
      { title: "Lanes", key: (line) => line.lanes, show: (line) => ofLanes(kernel, line.lanes) },
    ], "Instructions", (line) => panes.chooseLine(line.at)),
    spot("loops", "Loops", hottest(loops, (loop) => loop.instructions), [
      { title: "Loop", key: (loop) => loop.site },
      { title: "Mean trips", key: (loop) => loop.trips },
      instructions((loop) => loop.instructions),
    ], "Instructions", (loop) => panes.chooseBlock(loop.body, loop.header)),
    spot("branches", "Branches", hottest(branches, (way) => way.visits * ((way.idle ?? 0) + 1e-9)), [
      { title: "Branch", key: (way) => way.site },
      { title: "Split", key: (way) => way.split, show: (way) => way.split },
      { title: "Visits", key: (way) => way.visits },
      { title: "Idle lanes", key: (way) => way.idle, show: (way) => ofLanes(kernel, way.idle) },
    ], kernel.lanes === null ? "Visits" : "Idle lanes", (way) => panes.chooseBlock(way.body, way.block)),
    kernel.has_callees &&
    spot("functions", "Functions", hottest(kernel.bodies, (body) => body.instructions), [
      { title: "Function", key: (body) => model.code[body.code].name },
      { title: "Calls", key: (body) => body.calls },
      instructions((body) => body.instructions),
    ], "Instructions", (body) => panes.chooseBlock(body, hottestBlock(body))));
}

/** @param {HTMLElement} into @param {Kernel} kernel */
function showKernel(into, kernel) {
  into.replaceChildren(el("h2", { title: kernel.full_name }, kernel.name), summary(kernel));
  if (!kernel.bodies.length) return;
  const panes = new Panes(kernel);
  into.append(panes.node, hotSpots(kernel, panes));
  if (kernel.lines.length) panes.chooseLine(most(kernel.lines, (line) => line.own).at);
  else panes.chooseBlock(kernel.bodies[0], hottestBlock(kernel.bodies[0]));
}
