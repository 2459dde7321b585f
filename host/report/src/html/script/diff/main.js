// The page that compares two profiles.

/** @type {Comparison} */
const comparison = embeddedData();

/** @type {(figure: Figure) => HTMLElement} */
const signed = ([value, text]) => span(value > 0 ? "bad" : value < 0 ? "good" : "dim", text);

/**
 * @template T
 * @param {(row: T) => Change} change @param {(row: T) => (?string)[]} [lacks]
 * @returns {Column<T>[]}
 */
function changeColumns(change, lacks = () => []) {
  /** @type {(title: string, side: "old" | "new", at: number) => Column<T>} */
  const value = (title, side, at) => ({
    title,
    key: (row) => change(row)[side],
    show: (row) => (lacks(row)[at] ? span("warm", lacks(row)[at] ?? "") : showKey(change(row)[side])),
  });
  /** @type {(title: string, part: "difference" | "share") => Column<T>} */
  const difference = (title, part) => ({
    title,
    key: (row) => (lacks(row).some(Boolean) ? null : change(row)[part]),
    show: (row) => !lacks(row).some(Boolean) && signed(change(row)[part]),
  });
  return [value("Old", "old", 0), value("New", "new", 1), difference("Change", "difference"), difference("Relative", "share")];
}

/** @returns {View} */
function allPairs() {
  const { rule, passed, faults, notes, kernels, metric } = comparison;
  const table = new Table("kernels", kernels, [
    { title: "Kernel", key: (pair) => pair.name, kind: "text" },
    ...changeColumns((/** @type {Pair} */ pair) => pair.values, (pair) => pair.lacks),
    { title: "Old time", key: (pair) => pair.time?.old, kind: "wide" },
    { title: "New time", key: (pair) => pair.time?.new, kind: "wide" },
  ], { target: (pair) => ({ kernel: pair.name }) });
  const verdict = rule !== null && el("p", { id: "verdict", class: "card notice" },
    el("b", { class: passed ? "good" : "bad" }, passed ? "Passed" : "Failed"), `: ${rule}.`);
  return {
    nodes: [verdict, notices("faults", faults),
      card("kernels", [`Kernels, by ${metric}`, table.filter((pair) => pair.name)], table.node), notices("notes", notes)],
  };
}

/** @type {(pair: Pair) => View} */
const onePair = ({ name, lacks, metrics, lines }) => {
  const sums = new Table("metrics", metrics, [
    { title: "Metric", key: ([metric]) => metric, kind: "text" },
    ...changeColumns((/** @type {[string, Change]} */ [, change]) => change),
  ], {});
  const byLine = new Table("lines", lines, [
    { title: "Line", key: (line) => [line.file, line.number[0]], show: (line) => fileAndLine(line.file, line.number[1]), kind: "text" },
    ...changeColumns((/** @type {ChangedLine} */ line) => line.values),
    { title: "Source", key: (line) => line.text || null, kind: "text source" },
  ], {});
  const nothing = lacks.some(Boolean) ? "Only one profile has counts of this kernel." : "No sum has changed.";
  return {
    nodes: [tabs("Views", [["All kernels", {}, false]]), el("h2", {}, name),
      card("metrics", ["Sums"], metrics.length ? sums.node : hint(nothing)),
      lines.length > 0 && card("lines", [`Lines, by ${comparison.metric}`], byLine.node)],
  };
};

startPage({
  title: "Comparison",
  about: [...new Set(comparison.commands)].flatMap((command, at) => [at > 0 && "→", named(command)]),
  footer: "Counts are of IR instructions, and have no noise. Times have.",
  naming: () => ["kernel"],
  view: async () => {
    const pair = comparison.kernels.find(({ name }) => name === address().get("kernel"));
    return pair ? onePair(pair) : allPairs();
  },
});
