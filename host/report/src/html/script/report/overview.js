// The first screen: where the time went, and what to do about it.

/** So many kernels have a colour of their own. */
const COLOURS = 8;

/** @type {(kernel: number) => string} */
const colourOf = (kernel) => `var(--kernel-${kernel < COLOURS ? kernel : "other"})`;

const isTimed = model.kernels.some(({ time }) => time);

/** Its time, or in a profile without times its instructions. @type {(kernel: Kernel) => number} */
const costOf = (kernel) => (isTimed ? kernel.time : kernel.counts?.instructions)?.[0] ?? 0;

function totals() {
  const tiles = model.totals.map(([title, value]) =>
    el("div", { class: "card", title: helpFor(title) }, span("dim", title), el("b", {}, value)));
  return el("div", { id: "totals", class: "tiles" }, tiles);
}

/** @param {Kernel[]} kernels */
function kernelTable(kernels) {
  const whole = sum(model.kernels, costOf);
  /** @param {Kernel} kernel */
  const name = (kernel) => el("span", { class: "place" },
    el("i", { class: "swatch", style: `background:${colourOf(model.kernels.indexOf(kernel))}` }), named(kernel.name));
  /** @param {Kernel} kernel */
  const instructions = ({ counts, skipped: [why] }) => {
    if (!counts) return why && el("span", { class: "dim", title: why[1] }, why[0]);
    return isTimed ? showKey(counts.instructions) : meter(counts.instructions, whole);
  };
  return new Table("kernels", kernels, [
    { title: "Kernel", key: (own) => own.name, show: name, kind: "text" },
    { title: "Time", key: (own) => own.time, show: (own) => own.time && meter(own.time, whole) },
    { title: "Launches", key: (own) => own.launches },
    { title: "Instructions", key: (own) => own.counts?.instructions ?? (own.skipped[0]?.[0] === "time-only" ? null : -1), show: instructions },
    { title: "Flops", key: (own) => own.counts?.flops, kind: "wide" },
    { title: "Global memory", key: (own) => own.counts?.bytes, kind: "wide" },
    { title: "Flops per byte", key: (own) => own.counts?.intensity, kind: "wide" },
    { title: "Lanes", key: (own) => own.counts?.lanes, kind: "wide" },
  ], { order: isTimed ? "-Time" : "-Instructions", target: (own) => toKernel(own) });
}

/** The costliest kernels side by side. The table below it has the same links, for the keyboard. */
function shareBar() {
  const whole = sum(model.kernels, costOf);
  const parts = model.kernels.slice(0, COLOURS).map((kernel, at) => el("a", {
    ...leadingTo(toKernel(kernel)), tabindex: -1, title: `${kernel.name}: ${percent(costOf(kernel) / whole)}`,
    style: `width:${(100 * costOf(kernel)) / whole}%;background:${colourOf(at)}`,
  }, costOf(kernel) > whole / 12 && span("clip", kernel.name)));
  return whole > 0 && model.kernels.length > 1 && el("div", { id: "shares" }, parts);
}

/** @returns {Promise<View>} */
async function overview() {
  const table = kernelTable(model.kernels);
  const filter = table.filter(({ name, full_name, kind, skipped }) => [name, full_name, kind, ...skipped.map(([code]) => code)].join(" "));
  const kernels = model.kernels.length
    ? card("kernels", [isTimed ? "Where the time went" : "Where the work went", span("dim clip", model.timing ?? ""), filter], shareBar(), table.node)
    : card("kernels", ["Kernels"], hint("No kernel was launched."));
  return {
    nodes: [
      totals(),
      el("div", { class: "columns overview" }, kernels, topFindings()),
      model.regions.length > 0 && card("regions", ["Regions"], regionTable(model.regions).node),
      notices("notes", model.notes),
      glossary(model.totals.map(([title]) => title)),
    ],
  };
}
