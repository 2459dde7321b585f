// OpenMP and OpenACC regions: their table, and the view of one.

/** @type {(region: Region) => Fields} */
const toRegion = ({ symbol }) => ({ view: "region", region: symbol });

/** @param {Region[]} regions */
const regionTable = (regions) => new Table("regions", regions, [
  { title: "Region", key: (region) => region.name, kind: "text" },
  { title: "Time", key: (region) => region.time },
  { title: "Launches", key: (region) => region.launches },
  { title: "On the host", key: (region) => region.host_runs },
  { title: "To the device", key: (region) => region.to_device },
  { title: "To the host", key: (region) => region.to_host },
  { title: "Instructions", key: (region) => region.instructions, kind: "wide" },
], { target: toRegion });

/** The card that a kernel of a region has. @param {Kernel} kernel */
function regionOf(kernel) {
  const own = model.regions.filter(({ kernels }) => kernels.includes(model.kernels.indexOf(kernel)));
  return own.length > 0 && card("regions", ["Its region"], regionTable(own).node);
}

/** The lines of all `details` in `file`, summed. @type {(details: Detail[], file: number) => Line[]} */
const summedLines = (details, file) => {
  /** @type {Map<number, Line>} */
  const sums = new Map();
  for (const line of details.flatMap(({ lines }) => lines).filter(({ at }) => at[0] === file)) {
    const { runs, own, all, remarks } = sums.get(line.at[1]) ?? { runs: 0, own: 0, all: 0, remarks: [] };
    sums.set(line.at[1], {
      at: line.at, lanes: null, runs: runs + line.runs, own: own + line.own, all: all + line.all,
      remarks: [...remarks, ...line.remarks],
    });
  }
  return [...sums.values()];
};

/** @returns {Promise<?View>} */
async function regionView() {
  const region = model.regions.find(({ symbol }) => symbol === address().get("region"));
  if (!region) return null;
  const kernels = region.kernels.map((at) => model.kernels[at]);
  const details = await Promise.all(kernels.flatMap(({ counts }) => (counts ? [loadDetail(counts.detail)] : [])));
  const sharers = model.regions.filter(({ symbol }) => region.shares_data_with.includes(symbol));
  const source = region.at && await fileCard(region.at, summedLines(details, region.at[0]), sum(details, (own) => own.instructions));
  return {
    nodes: [
      el("div", { class: "heading" }, el("h2", {}, region.name), span("dim", `${region.standard} region`)),
      card("regions", ["Launches and copies"], regionTable([region]).node, sharers.length > 0 &&
        el("p", { class: "hint links" }, "Its data stays on the device for", sharers.map((own) => link(toRegion(own), own.name)))),
      source ? source.node : hint("The program has no line for this region. Compile it with `-g`."),
      kernels.length > 0 && card("kernels", ["Its kernels"], kernelTable(kernels).node),
    ],
    follow: source?.follow,
  };
}
