// The tables of one kernel, whose rows lead into its code.

/** @typedef {[title: string, make: () => HTMLElement]} SpotTable */

/** @type {(spot: ?Spot) => Fields | null} */
const toSpot = (spot) => spot && here(spotFields(spot));

/** @param {[string, number][]} parts @param {number} whole @param {(name: string) => string} colour */
function bars(parts, whole, colour) {
  const sorted = parts.toSorted((a, b) => b[1] - a[1]);
  return el("div", { class: "scroll", tabindex: 0 }, el("div", { class: "content bars" }, sorted.flatMap(([name, value]) => [
    named(name), track(value / sorted[0][1], colour(name)), el("span", {}, showKey(value)), span("dim", percent(value / whole)),
  ])));
}

/** @param {Size[]} sizes */
const sizeTable = (sizes) => new Table("sizes", sizes, [
  { title: "Size", key: (own) => own.size, kind: "text" },
  { title: "Launches", key: (own) => own.launches },
  { title: "Median", key: (own) => own.median },
  { title: "10% – 90%", key: (own) => own.spread },
], {}).node;

/** Those that have rows. @type {(detail: Detail, sizes: Size[]) => SpotTable[]} */
const spotTables = (detail, sizes) => {
  const { bodies, accesses, instructions: whole } = detail;
  /** @type {<T>(title: string, key: (row: T) => ?number) => Column<T>} */
  const share = (title, key) => ({ title, key, show: (row) => meter(counted(key(row) ?? 0), whole) });
  /** @type {<T>(spot: (row: T) => ?Spot, otherwise?: (row: T) => string) => Column<T>} */
  const place = (spot, otherwise) => ({ title: "Line", key: (row) => spotKey(spot(row), otherwise?.(row)), kind: "text" });
  /** @type {<T extends {spot: ?Spot}>(title: string, rows: T[], order: string, columns: Column<T>[]) => SpotTable[]} */
  const table = (title, rows, order, columns) =>
    rows.length ? [[title, () => new Table(title.toLowerCase(), rows, columns, { order, target: (row) => toSpot(row.spot) }).node]] : [];

  const lines = detail.lines.filter(({ all }) => all).map((line) => ({ ...line, spot: { line: line.at } }));
  const hasInlining = lines.some(({ own, all }) => all > own);
  const loops = bodies.flatMap((body) => body.loops.map((loop) => ({ ...loop, spot: blockSpot(body, loop.header, loop.at) })));
  const branches = bodies.flatMap((body) => body.branches.map((own) => ({ ...own, spot: blockSpot(body, own.block, own.at) })));
  const functions = detail.has_callees ? bodies.map((body) => ({ ...body, spot: blockSpot(body, hottestBlock(body)) })) : [];
  const mark = detail.is_estimate ? "~" : "";
  return [
    ...table("Lines", lines, "-Own", [
      place((line) => line.spot),
      share("Own", (line) => line.own),
      share("With inlined", (line) => (hasInlining ? line.all : null)),
      { title: "Runs", key: (line) => line.runs, kind: "wide" },
      { title: "Lanes", key: ({ lanes }) => (lanes === null ? null : [lanes, mark + percent(lanes)]), kind: "wide" },
    ]),
    ...table("Memory", accesses, "-Waste", [
      place((own) => own.spot, (own) => own.site),
      { title: "Access", key: (own) => own.kind, show: (own) => own.kind, kind: "left" },
      { title: "Each takes", key: (own) => own.pieces, show: (own) => span(own.is_wasteful ? "bad" : "", `${own.pieces[1]} ${own.unit}`) },
      { title: "Ideal", key: (own) => own.ideal },
      { title: "Waste", key: (own) => own.waste, kind: "wide" },
      { title: "Requests", key: (own) => own.requests, kind: "wide" },
      { title: "Pattern", key: (own) => own.pattern, show: (own) => own.pattern, kind: "left" },
    ]),
    ...table("Loops", loops.filter((loop) => loop.trips), "-Instructions", [
      place((loop) => loop.spot),
      { title: "Mean trips", key: (loop) => loop.trips },
      share("Instructions", (loop) => loop.instructions),
    ]),
    ...table("Branches", branches, detail.has_lanes ? "-Idle lanes" : "-Visits", [
      place((own) => own.spot),
      { title: "Split", key: (own) => own.split },
      { title: "Visits", key: (own) => own.visits },
      { title: "Idle lanes", key: (own) => own.idle },
    ]),
    ...table("Functions", functions, "-Instructions", [
      { title: "Function", key: (body) => body.code.name, kind: "text" },
      { title: "Calls", key: (body) => body.calls },
      share("Instructions", (body) => body.instructions),
    ]),
    ["Classes", () => bars(Object.entries(detail.classes), whole, (name) => name)],
    ["Opcodes", () => bars(detail.opcodes, whole, () => "accent")],
    .../** @type {SpotTable[]} */ (sizes.length ? [["Sizes", () => sizeTable(sizes)]] : []),
  ];
};
