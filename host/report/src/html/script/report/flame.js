// Who launched what, as a flame graph by range or by stack.

/** @typedef {"time" | "instructions" | "launches"} Weight */
/** @typedef {{name: string, weight: number, kernel: ?number, children: Map<string | number, Frame>}} Frame */

/** A frame with less of the width is left out. */
const THINNEST = 0.002;

/** @type {(rows: Caller[], weight: Weight, name: string) => Frame} */
const callTree = (rows, weight, name) => {
  /** @type {Frame} */
  const root = { name, weight: 0, kernel: null, children: new Map() };
  for (const row of rows) {
    let frame = root;
    for (const step of [...row.path, row.kernel]) {
      frame.weight += row[weight] ?? 0;
      const kernel = typeof step === "number" ? step : null;
      const child = frame.children.get(step) ?? { name: kernel === null ? String(step) : model.kernels[kernel].name, weight: 0, kernel, children: new Map() };
      frame.children.set(step, child);
      frame = child;
    }
    frame.weight += row[weight] ?? 0;
  }
  return root;
};

/** @param {Frame} root @param {string[]} focus The path of the frame that takes the whole width. @param {(value: number) => string} spell */
function flameGraph(root, focus, spell) {
  const chain = [root];
  for (const step of focus) chain.push(...[chain[chain.length - 1].children.get(step) ?? []].flat());
  const widest = chain[chain.length - 1];
  /** @type {(frame: Frame, path: string[]) => HTMLElement} */
  const box = ({ name, weight, kernel }, path) => el("a", {
    ...leadingTo(kernel === null ? here({ focus: path.join("\n") }) : toKernel(model.kernels[kernel])),
    class: kernel === null ? "frame clip" : "frame clip kernel", style: kernel === null ? null : `background:${colourOf(kernel)}`,
    title: `${name}: ${spell(weight)}, ${percent(weight / root.weight)}`,
  }, name, span("figure", spell(weight)));
  /** @type {(frame: Frame, path: string[]) => HTMLElement} */
  const below = (frame, path) => {
    const children = [...frame.children.values()].filter(({ weight }) => weight > THINNEST * widest.weight);
    return el("div", { class: "frames" }, children.sort((a, b) => b.weight - a.weight).map((child) => {
      const own = [...path, child.name];
      return el("div", { style: `width:${(100 * child.weight) / frame.weight}%` }, box(child, own), below(child, own));
    }));
  };
  const path = chain.slice(1).map(({ name }) => name);
  return el("div", { id: "flame", class: "content" }, chain.map((frame, depth) => box(frame, path.slice(0, depth))), below(widest, path));
}

/** @returns {Promise<View>} */
async function callersView() {
  const kinds = Object.entries({ range: model.ranges, stack: model.stacks }).filter(([, part]) => part);
  const [by, part] = kinds.find(([name]) => name === address().get("by")) ?? kinds[0] ?? [];
  if (!part) {
    return { nodes: [card("callers", ["Callers"], hint("The profile has no ranges or stacks. Take it with `bbprof run --stacks`, or mark ranges with NVTX or `bbprof.range`."))] };
  }
  const rows = await load(part);
  const weights = /** @type {Weight[]} */ (["time", "instructions", "launches"]).filter((name) => rows.some((row) => row[name]));
  const weight = weights.find((name) => name === address().get("weight")) ?? weights[0] ?? "launches";
  const star = model.kernels.some((kernel) => kernel.time?.[1].endsWith("*")) ? "*" : "";
  /** @param {number} ns */
  const timed = (ns) => time(ns) + star;
  const table = new Table("callers", rows, [
    { title: "Kernel", key: (row) => model.kernels[row.kernel].name, kind: "text short" },
    { title: "Caller", key: (row) => row.path.join(" / ") || "(none)", show: (row) => span("mono", row.path.join(" / ") || "(none)"), kind: "prose" },
    { title: "Time", key: (row) => (row.time === null ? null : [row.time, timed(row.time)]) },
    { title: "Launches", key: (row) => row.launches },
    { title: "Instructions", key: (row) => row.instructions, kind: "wide" },
  ], { target: (row) => toKernel(model.kernels[row.kernel]) });
  const lacking = sum(rows.filter((row) => row[weight] === null), (row) => row.launches);
  const focus = address().get("focus")?.split("\n") ?? [];
  return {
    nodes: [card("callers", [
      tabs("Callers", kinds.map(([name]) => [`By ${name}`, here({ by: name, focus: null }), name === by])),
      el("span", { class: "end" }, tabs("Width", weights.map((name) => [name, here({ weight: name }), name === weight]))),
    ], flameGraph(callTree(rows, weight, "all launches"), focus, weight === "time" ? timed : count),
    hint(`Choose a frame to widen it, or a kernel to open it.${lacking ? ` Launches with no ${weight} are left out: ${exact(lacking)} here.` : ""}`),
    table.node)],
  };
}
