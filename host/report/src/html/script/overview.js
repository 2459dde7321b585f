// All kernels at once: totals, the table, and the charts of mix and intensity.

/** @type {(kernel: {bytes: number, incomplete: boolean}) => string} */
const globalBytes = (kernel) => {
  if (!kernel.incomplete) return bytes(kernel.bytes);
  return kernel.bytes ? `≥ ${bytes(kernel.bytes)}` : "unsized";
};

/** @type {(kernel: Kernel) => string} */
const intensity = (kernel) =>
  !kernel.intensity ? "" : (kernel.incomplete ? "≤ " : "") + decimal(kernel.intensity);

function totals() {
  const { kernels, skipped, transfers } = model;
  const incomplete = kernels.some((kernel) => kernel.incomplete);
  const tiles = [
    ["Kernels counted", count(kernels.filter((kernel) => kernel.launches !== null).length)],
    ["Launches", count(sum(kernels, (kernel) => kernel.launches ?? 0))],
    ["IR instructions", count(sum(kernels, (kernel) => kernel.instructions))],
    ["Flops", count(sum(kernels, (kernel) => kernel.flops))],
    ["Global memory", globalBytes({ bytes: sum(kernels, (kernel) => kernel.bytes), incomplete })],
  ];
  if (transfers.to_device || transfers.to_host) {
    tiles.push(["Copied to the device", bytes(transfers.to_device)]);
    tiles.push(["Copied back", bytes(transfers.to_host)]);
  }
  if (skipped.length) tiles.push(["Kernels skipped", count(skipped.length)]);
  return el("div", { class: "tiles" }, ...tiles.map(([title, value]) =>
    el("div", { class: "card" }, span("dim", title), el("b", {}, value))));
}

/** @param {(kernel: Kernel) => void} choose */
function kernelTable(choose) {
  const whole = sum(model.kernels, (kernel) => kernel.instructions);
  const { rows, node } = table(model.kernels, [
    { title: "Kernel", key: (k) => k.name },
    { title: "Launches", key: (k) => k.launches },
    { title: "Work-items", key: (k) => k.items },
    { title: "Instructions", key: (k) => k.instructions, show: (k) => meter(k.instructions, whole) },
    { title: "Flops", key: (k) => k.flops },
    { title: "Global memory", key: (k) => k.bytes, show: globalBytes },
    { title: "Flops per byte", key: (k) => k.intensity || null, show: intensity },
    { title: "Lanes active", key: (k) => k.lanes, show: (k) => ofLanes(k, k.lanes) },
    { title: "Time with counters", key: (k) => k.time, show: (k) => time(k.time) },
  ], "Instructions", choose);
  const filter = el("input", {
    class: "end", type: "search", placeholder: "Filter by name", "aria-label": "Filter by name",
    input: ({ target }) => rows.forEach((row, kernel) => {
      row.hidden = !kernel.full_name.toLowerCase().includes(target.value.toLowerCase());
    }),
  });
  return { rows, node: card("kernels", ["Kernels", filter], node) };
}

function skippedTable() {
  return card("skipped", ["Skipped kernels", span("dim", "launched, and not counted")],
    table(model.skipped, [
      { title: "Kernel", key: (k) => k.name },
      { title: "Reason", key: (k) => k.reason, show: (k) => span("prose", k.reason) },
      { title: "Launches", key: (k) => k.launches },
      { title: "Time", key: (k) => k.time, show: (k) => time(k.time) },
    ], "Time").node);
}

/** The hottest kernels, and the chosen one. @param {Kernel} chosen */
function mixChart(chosen) {
  const shown = model.kernels.slice(0, 9);
  if (!shown.includes(chosen)) shown[8] = chosen;
  const bars = shown.flatMap((kernel) => [
    named(kernel.name),
    el("span", { class: "track" }, ...Object.entries(kernel.classes).map(([name, value]) => el("i", {
      style: `flex:${value / kernel.instructions};background:var(--${name})`,
      title: `${name} ${percent(value / kernel.instructions)}`,
    }))),
  ]);
  const legend = [...new Set(shown.flatMap((kernel) => Object.keys(kernel.classes)))]
    .map((name) => el("span", {}, el("i", { style: `background:var(--${name})` }), name));
  return card("mix", ["Instruction mix"], el("div", { class: "content" },
    el("div", { class: "mix" }, ...bars), el("div", { class: "legend" }, ...legend)));
}

/**
 * Maps `values` onto the pixels `from` to `to`, over whole powers of ten.
 * @param {number[]} values @param {number} from @param {number} to
 */
function logScale(values, from, to) {
  const low = Math.floor(Math.log10(most(values, (value) => -value)) - 0.05);
  const high = Math.ceil(Math.log10(most(values, (value) => value)) + 0.05);
  const step = Math.ceil((high - low) / 6);
  const ticks = [];
  for (let power = low; power <= high; power += step) ticks.push(Number(`1e${power}`));
  /** @param {number} value */
  const at = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  return { ticks, at };
}

/** @param {Kernel} chosen @param {(kernel: Kernel) => void} choose */
function intensityChart(chosen, choose) {
  const title = ["Arithmetic intensity", span("dim clip", "flops, against flops per global byte")];
  const points = model.kernels.filter((kernel) => kernel.intensity);
  if (!points.length) return "";
  const [left, right, top, bottom] = [48, 630, 8, 206];
  const x = logScale([0.5, 5, ...points.map((kernel) => kernel.intensity ?? 1)], left, right);
  const y = logScale(points.map((kernel) => kernel.flops), bottom, top);
  const chart = svg("svg", { viewBox: "0 0 650 226", role: "img", "aria-label": "Intensity" },
    svg("rect", { class: "zone", x: left, y: top, width: x.at(1) - left, height: bottom - top }),
    svg("text", { x: left + 6, y: top + 14 }, "more bytes than flops"));
  for (const tick of x.ticks) {
    chart.append(svg("path", { class: "grid-line", d: `M${x.at(tick)} ${top}V${bottom}` }),
      svg("text", { x: x.at(tick), y: bottom + 16, "text-anchor": "middle" }, String(tick)));
  }
  for (const tick of y.ticks) {
    const label = count(tick).replace(/\.0+ /, " ");
    chart.append(svg("path", { class: "grid-line", d: `M${left} ${y.at(tick)}H${right}` }),
      svg("text", { x: left - 6, y: y.at(tick) + 4, "text-anchor": "end" }, label));
  }
  /** @type {{start: number, end: number, y: number}[]} */
  const labels = [];
  points.sort((a, b) => Number(b === chosen) - Number(a === chosen));
  for (const kernel of points) {
    const [cx, cy] = [x.at(kernel.intensity ?? 1), y.at(kernel.flops)];
    const dot = svg("circle",
      { class: kernel === chosen ? "dot chosen" : "dot", cx, cy, r: 5, click: () => choose(kernel) },
      svg("title", {}, `${kernel.name}: ${intensity(kernel)} flops per byte`));
    chart.insertBefore(dot, chart.querySelector(".dot"));
    const name = shorten(kernel.name, 20);
    const width = name.length * 7;
    const start = cx + 9 + width > right ? cx - 9 - width : cx + 9;
    const label = { start: start - 14, end: start + width, y: cy };
    const clashes = labels.some((other) =>
      Math.abs(other.y - cy) < 12 && other.start < label.end && label.start < other.end);
    if (labels.length < 10 && !clashes) {
      labels.push(label);
      chart.append(svg("text", { class: "name", x: start, y: cy + 4 }, name));
    }
  }
  return card("intensity", title, el("div", { class: "content" }, chart));
}
