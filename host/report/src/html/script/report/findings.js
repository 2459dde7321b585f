// Findings, each of which leads to its line.

/** The first screen has so many. */
const TOP_FINDINGS = 3;

/** @type {(finding: Finding) => Fields} */
const toFinding = ({ kernel, spot }) => toKernel(model.kernels[kernel], spot);

/** @param {Finding[]} findings @param {boolean} namesKernel */
function findingList(findings, namesKernel) {
  return el("ul", { class: "findings content" }, findings.map((finding) => el("li", {},
    link(toFinding(finding), el("b", {}, finding.kind), namesKernel && named(model.kernels[finding.kernel].name),
      showKey(spotKey(finding.spot, finding.site ?? undefined))),
    el("p", {}, withCode(finding.message)))));
}

function noFindings() {
  const counted = model.kernels.some(({ counts }) => counts);
  return hint(model.suggestion ?? (counted ? "Nothing stands out." : "Findings need counts, and this profile has none."));
}

function topFindings() {
  const { findings } = model;
  const all = findings.length > TOP_FINDINGS && el("span", { class: "end" }, link({ view: "findings" }, `All ${exact(findings.length)}`));
  return card("findings", ["Top findings", all], findings.length ? findingList(findings.slice(0, TOP_FINDINGS), true) : noFindings());
}

/** @returns {Promise<View>} */
async function findingsView() {
  if (!model.findings.length) return { nodes: [card("findings", ["Findings"], noFindings())] };
  const table = new Table("findings", model.findings, [
    { title: "Finding", key: (found) => found.kind, kind: "text brief" },
    { title: "Kernel", key: (found) => model.kernels[found.kernel].name, kind: "text short" },
    { title: "Line", key: (found) => spotKey(found.spot, found.site ?? undefined), kind: "text short" },
    { title: "Evidence", key: (found) => found.message, show: (found) => found.message, kind: "prose" },
  ], { target: toFinding });
  const filter = table.filter((found) => `${found.kind} ${model.kernels[found.kernel].full_name} ${found.site}`);
  return { nodes: [card("findings", ["Findings", filter], table.node)] };
}
