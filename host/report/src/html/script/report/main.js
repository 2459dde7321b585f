// Puts the report together.

/** Each view by its name in the address, with the title of its tab if it has one. */
/** @type {Map<string, [view: () => Promise<?View>, tab?: string]>} */
const VIEWS = new Map([
  ["", [overview, "Overview"]],
  ["findings", [findingsView, "Findings"]],
  ["roofline", [rooflineView, "Roofline"]],
  ["callers", [callersView, "Callers"]],
  ["timeline", [timelineView, "Timeline"]],
  ["never", [neverView, "Never ran"]],
  ["kernel", [kernelView]],
  ["region", [regionView]],
  ["file", [fileView]],
]);

startPage({
  title: model.command,
  about: [named(model.command), span("dim clip", model.devices)],
  footer: "Counts are exact sums over all work-items, of IR instructions and not of the machine code that a driver makes of them.",
  naming: () => ["view", "kernel", "region", ...(address().get("view") === "file" ? ["file"] : [])],
  view: async () => {
    const name = address().get("view") ?? "";
    const found = await VIEWS.get(name)?.[0]();
    const { nodes, follow } = found ?? await overview();
    const all = [...VIEWS].flatMap(([view, [, tab]]) => (tab ? [{ view, tab }] : []));
    return {
      nodes: [
        tabs("Views", all.map(({ view, tab }) => [tab, { view }, view === name])),
        !found && notices("lost", ["This profile does not have what the address names."]),
        model.partial !== null && el("p", { class: "card notice" }, el("b", { class: "bad" }, "Partial profile: "), model.partial),
        ...nodes,
      ],
      follow,
    };
  },
});
