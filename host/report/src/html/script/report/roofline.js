// Each kernel's rates, under the device's peaks.

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/** The width of a letter of the charts' monospace font. */
const LETTER = 6.7;

/** Maps `values` onto the pixels `from` to `to`, over whole powers of ten. @param {number[]} values @param {number} from @param {number} to */
function logScale(values, from, to) {
  const low = Math.floor(Math.log10(most(values, (value) => -value)) - 0.1);
  const high = Math.ceil(Math.log10(most(values, (value) => value)) + 0.1);
  const step = Math.ceil((high - low) / Math.max(2, Math.abs(to - from) / 60));
  const ticks = [];
  for (let power = low; power <= high; power += step) ticks.push(Number(`1e${power}`));
  /** @param {number} value */
  const at = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  return { ticks, at, least: 10 ** low };
}

/** @type {(a: Box, b: Box) => boolean} */
const overlaps = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** @typedef {{kernel: Kernel, rates: Roofline}} Rated */

/** @param {Rated[]} rated @param {NonNullable<Model["peaks"]>} peaks @param {number} width */
function rooflineChart(rated, peaks, width) {
  const [left, right, top, bottom] = [56, width - 16, 12, 340];
  const points = rated.map(({ kernel, rates }) => ({ kernel, flops: rates.flops[0], intensity: rates.flops[0] / rates.bytes[0] }));
  const roofs = [{ name: "f32", flops: peaks.f32_flops }, { name: "f64", flops: peaks.f64_flops ?? 0 }].filter(({ flops }) => flops);
  const x = logScale([...points.map((own) => own.intensity), ...roofs.map((own) => own.flops / peaks.bytes)], left, right);
  const y = logScale([...points, ...roofs].map((own) => own.flops).concat(x.least * peaks.bytes), bottom, top);
  const chart = svg("svg", { width, height: bottom + 40, role: "img", "aria-label": "Roofline" },
    svg("text", { x: (left + right) / 2, y: bottom + 36, "text-anchor": "middle" }, "flops per byte, against flops per second"));
  for (const tick of x.ticks) {
    chart.append(svg("path", { class: "grid-line", d: `M${x.at(tick)} ${top}V${bottom}` }),
      svg("text", { x: x.at(tick), y: bottom + 20, "text-anchor": "middle" }, String(tick)));
  }
  for (const tick of y.ticks) {
    chart.append(svg("path", { class: "grid-line", d: `M${left} ${y.at(tick)}H${right}` }),
      svg("text", { x: left - 6, y: y.at(tick) + 4, "text-anchor": "end" }, scaled(tick, [..."kMGTP"]).replace(/\.0+ /, " ")));
  }
  /** @type {Box[]} */
  const taken = points.map((own) => ({ x: x.at(own.intensity) - 5, y: y.at(own.flops) - 5, width: 10, height: 10 }));
  /** Writes `text` at the first place near a point that is free, if any is. @param {string} text @param {number} cx @param {number} cy */
  const label = (text, cx, cy) => {
    const size = { width: text.length * LETTER, height: 14 };
    const around = [-7, -22, 8].flatMap((dy) => [8, -8 - size.width].map((dx) => ({ x: cx + dx, y: cy + dy, ...size })));
    const box = around.find((own) =>
      own.x >= left && own.x + own.width <= right && own.y >= 0 && own.y + own.height <= bottom && !taken.some((other) => overlaps(own, other)));
    if (!box) return;
    taken.push(box);
    chart.append(svg("text", { class: "name", x: box.x, y: box.y + 11 }, text));
  };
  for (const { name, flops } of roofs) {
    const [ridge, level] = [x.at(flops / peaks.bytes), y.at(flops)];
    chart.append(svg("path", { class: "roof", d: `M${left} ${y.at(x.least * peaks.bytes)}L${ridge} ${level}H${right}` }));
    label(`${name}: ${scaled(flops, [..."kMGTP"])}FLOP/s`, right + 6, level - 9);
  }
  points.forEach(({ kernel, flops, intensity }, at) => {
    const [cx, cy] = [x.at(intensity), y.at(flops)];
    chart.append(svg("a", { ...leadingTo(toKernel(kernel)), tabindex: -1 },
      svg("circle", { class: "dot", cx, cy, r: 5, style: `fill:${colourOf(model.kernels.indexOf(kernel))}` }, svg("title", {}, kernel.name))));
    if (at < 20) label(shorten(kernel.name, 24), cx, cy);
  });
  return chart;
}

/** @returns {Promise<View>} */
async function rooflineView() {
  const { peaks } = model;
  const rated = model.kernels.flatMap((kernel) => (kernel.counts?.roofline ? [{ kernel, rates: kernel.counts.roofline }] : []));
  if (!peaks || !rated.length) {
    return { nodes: [card("roofline", ["Roofline"], hint("It needs counts and the original kernels' times: `bbprof run --time-pass --detail memory`."))] };
  }
  const [plotted, chart] = [rated.filter(({ rates }) => rates.flops[0] && rates.bytes[0]), el("div", { class: "chart" })];
  if (plotted.length) new ResizeObserver(() => chart.clientWidth && chart.replaceChildren(rooflineChart(plotted, peaks, chart.clientWidth))).observe(chart);
  const table = new Table("rates", rated, [
    { title: "Kernel", key: ({ kernel }) => kernel.name, kind: "text short" },
    { title: "Bandwidth", key: ({ rates }) => rates.bytes, kind: "wide" },
    { title: "Of peak memory", key: ({ rates }) => rates.memory_share },
    { title: "Flop rate", key: ({ rates }) => rates.flops, kind: "wide" },
    { title: "Of peak flops", key: ({ rates }) => rates.arithmetic_share },
    { title: "Bound", key: ({ rates }) => rates.verdict, show: ({ rates }) => rates.verdict, kind: "prose" },
  ], { target: ({ kernel }) => toKernel(kernel) });
  const left = rated.length - plotted.length;
  return {
    nodes: [card("roofline", ["Roofline", span("dim clip", `memory moves at most ${scaled(peaks.bytes, [..."kMGTP"])}B/s`)], plotted.length > 0 && chart,
      left > 0 && hint(`Kernels without flops or bytes are only in the table: ${exact(left)} here.`), table.node)],
  };
}
