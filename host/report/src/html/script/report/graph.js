// Draws the rows of a flow graph that are in view. layout.rs has chosen the rows and lanes.

const GRAPH_ROW = 68;
const NODE = { width: 150, height: 26, top: 24 };

/** @type {(body: Counts) => number} */
const hottestBlock = (body) => most([...body.blocks.keys()], (id) => blockInstructions(body, id));

/**
 * @param {Counts} body
 * @param {() => {width: number, chosen: number}} view
 * @param {(block: number) => void} choose
 * @returns {(first: number, end: number) => Node[]}
 */
function flowGraph(body, view, choose) {
  const { code } = body;
  const hottest = blockInstructions(body, hottestBlock(body));
  const busiest = most([1, ...body.edges], (taken) => taken);
  return (first, end) => {
    const { width, chosen } = view();
    const [left, right] = [(width - NODE.width) / 2, (width + NODE.width) / 2];
    /** @param {number} row */
    const topOf = (row) => (Math.min(Math.max(row, first - 1), end) - first) * GRAPH_ROW + NODE.top;
    const graph = svg("svg", { width, height: Math.max(0, end - first) * GRAPH_ROW });

    body.loops.forEach((loop, id) => {
      const [head, tail] = [code.blocks[loop.header].row, code.loop_ends[id]];
      if (tail < first || head >= end) return;
      const depth = Math.min(loop.depth, 4);
      const inset = Math.max(0, left - 120) + depth * 6;
      const [y, bottom] = [topOf(head) - 19, topOf(tail) + NODE.height + 24 - depth * 2];
      const trips = loop.trips === null ? "never entered" : `mean trips ${loop.trips[1]}`;
      graph.append(
        svg("rect", { class: "loop", x: inset, y, width: width - 2 * inset, height: bottom - y, rx: 8 }),
        svg("text", { class: "back", x: inset + 7, y: y + 13 }, `loop, ${trips}`));
    });

    /** @type {Map<string, number>} */
    const drawn = new Map();
    /** How often `key` came before. @param {string} key */
    const repeats = (key) => drawn.set(key, (drawn.get(key) ?? -1) + 1).get(key) ?? 0;
    /** @param {number} x @param {number} y @param {string} text @param {boolean} [back] */
    const label = (x, y, text, back) => graph.append(
      svg("text", { x, y, class: back ? "back" : "", "text-anchor": back ? "end" : "start" }, text));
    code.edges.forEach((edge, id) => {
      const from = code.blocks[edge.from].row;
      const to = edge.to === null ? from : code.blocks[edge.to].row;
      if (Math.max(from, to) < first || Math.min(from, to) >= end) return;
      const [y, target, taken] = [topOf(from), topOf(to), body.edges[id]];
      const back = edge.to !== null && to <= from;
      // Of the many edges that may share a lane on their way past, one is enough.
      if (edge.to !== null && repeats(`${y} ${target} ${edge.lane}`)) return;
      const side = back ? left : right;
      const out = back ? -1 : 1;
      const start = y + NODE.height - 6;
      let [path, arrow] = [`M${right} ${start}h14`, `M${right + 20} ${start}l-7 -4v8z`];
      if (edge.to === null) {
        label(right + 23, start + 4 + 11 * repeats(`label ${y} false`), shorten(edge.exit ?? "", 9));
      } else if (!edge.lane) {
        path = `M${width / 2} ${y + NODE.height}V${target - 6}`;
        arrow = `M${width / 2} ${target}l-4.5 -8h9z`;
        label(width / 2 + 8, y + NODE.height + 13, count(taken));
      } else {
        const [x, landing, down] = [side + out * (46 + edge.lane * 7), target + 6, back ? -1 : 1];
        path = `M${side} ${start}H${x - out * 6}q${out * 6} 0 ${out * 6} ${down * 6}`
          + `V${landing - down * 6}q0 ${down * 6} ${-out * 6} ${down * 6}H${side + out * 6}`;
        arrow = `M${side} ${landing}l${out * 8} -4.5v9z`;
        const stacked = repeats(`label ${y} ${back}`);
        if (stacked < 3) label(side + out * 5, start + 13 + 11 * stacked, count(taken), back);
      }
      const kind = `${back ? "back" : ""} ${taken ? "" : "idle"}`;
      const name = edge.to === null ? edge.exit : code.blocks[edge.to].label;
      graph.append(
        svg("path", { class: `edge ${kind}`, d: path, "stroke-width": 1 + 2 * Math.sqrt(taken / busiest) },
          svg("title", {}, `${code.blocks[edge.from].label} → ${name}: ${exact(taken)}`)),
        svg("path", { class: `arrow ${kind}`, d: arrow }));
    });

    for (const id of code.order.slice(first, end)) {
      const [block, visits] = [code.blocks[id], body.blocks[id]];
      const y = topOf(block.row);
      graph.append(svg("g", {
        class: `node ${visits ? "" : "idle"} ${id === chosen ? "chosen" : ""}`,
        style: heat(blockInstructions(body, id), hottest),
        click: () => choose(id),
      },
      svg("title", {}, `${block.label}: ${exact(visits)} visits`),
      svg("rect", { x: left, y, width: NODE.width, height: NODE.height, rx: 6 }),
      svg("text", { x: left + 8, y: y + 17 }, shorten(block.label, 13)),
      svg("text", { x: right - 8, y: y + 17, "text-anchor": "end" }, count(visits))));
    }
    return [graph];
  };
}
