// The view of one kernel.

/** @param {[string, string][]} facts */
function factCard(facts) {
  const entries = facts.flatMap(([label, text]) => [el("dt", { title: helpFor(label) }, label), el("dd", {}, text)]);
  return card("facts", ["Summary"], el("dl", { class: "content" }, entries), glossary(facts.map(([label]) => label).filter(Boolean)));
}

/** A card that shows the one of `tables` that the address names. @param {SpotTable[]} tables */
function tableCard(tables) {
  const [titles, body] = [el("span"), el("div")];
  let shown = "";
  const follow = () => {
    const wanted = showTabs(titles, "Tables", "table", tables.map(([title]) => [title, title.toLowerCase()]));
    if (wanted !== shown) body.replaceChildren(tables.find(([title]) => title.toLowerCase() === wanted)?.[1]() ?? "");
    const hasChanged = wanted !== shown;
    shown = wanted;
    return hasChanged;
  };
  return { node: card("spots", [titles], body), follow };
}

/** @returns {Promise<?View>} */
async function kernelView() {
  const kernel = model.kernels.find(({ name }) => name === address().get("kernel"));
  if (!kernel) return null;
  const sizes = kernel.sizes ? await load(kernel.sizes) : [];
  const top = [
    el("div", { class: "heading" }, el("h2", { title: kernel.full_name }, kernel.name), span("dim whole", kernel.kind)),
    notices("skipped", kernel.skipped.map(([, reason]) => `${kernel.counts ? "Some launches were" : "It was"} not counted: ${reason}`)),
    regionOf(kernel),
  ];
  if (!kernel.counts) {
    return { nodes: [...top, card("kernels", ["Launches"], kernelTable([kernel]).node), sizes.length > 0 && card("spots", ["Sizes"], sizeTable(sizes))] };
  }
  const detail = await loadDetail(kernel.counts.detail);
  const findings = model.findings.filter((found) => model.kernels[found.kernel] === kernel);
  const [tables, panes] = [tableCard(spotTables(detail, sizes)), detail.bodies.length ? new Panes(detail) : null];
  /** @param {boolean} isNew */
  const follow = async (isNew) => {
    const hasSwitched = tables.follow() && !isNew;
    await panes?.follow();
    const isAddressed = address().has("line") || address().has("block");
    if (isAddressed && !hasSwitched) panes?.node.firstElementChild?.scrollIntoView({ block: "nearest" });
  };
  return {
    nodes: [...top, findings.length > 0 && card("findings", ["Findings"], findingList(findings, false)),
      panes?.node, el("div", { class: "columns" }, tables.node, factCard(detail.facts))],
    follow,
  };
}
