// The code that never ran, and the files that it is in.

const loadGaps = async () => (model.never_ran ? load(model.never_ran) : []);

/** @returns {Promise<View>} */
async function neverView() {
  const rows = (await loadGaps()).flatMap(({ gaps, kernel }) =>
    gaps.map((gap) => ({ ...gap, kernel: kernel === null ? null : model.kernels[kernel] })));
  if (!rows.length) {
    const isCounted = model.kernels.some(({ counts }) => counts);
    return { nodes: [card("never", ["Never ran"], hint(isCounted ? "All counted code ran." : "This needs counts, and the profile has none."))] };
  }
  /** @param {typeof rows[0]} row */
  const place = ({ spot, kernel }) => spotKey(spot, `${kernel?.name} ${spot.block?.[1]}`);
  const table = new Table("never", rows, [
    { title: "Line", key: place, kind: "text short" },
    { title: "Never ran", key: (row) => row.what, show: (row) => row.what, kind: "text short" },
    { title: "Extent", key: (row) => row.size || null },
    { title: "Source", key: (row) => row.text || null, kind: "text source" },
  ], { order: "-Extent", target: ({ spot, kernel }) => (kernel ? toKernel(kernel, spot) : { view: "file", ...spotFields(spot) }) });
  const filter = table.filter((row) => `${[place(row)].flat().join(":")} ${row.what} ${row.text}`);
  return { nodes: [card("never", ["Never ran", filter], table.node)] };
}

/** A file with the runs of all kernels. @returns {Promise<?View>} */
async function fileView() {
  const file = addressedFile();
  const runs = (await loadGaps()).find((group) => group.file === file)?.runs;
  if (!runs) return null;
  /** @type {Line[]} */
  const lines = runs.map(([line, visits]) => ({ at: [file, line], runs: visits, own: 0, all: 0, lanes: null, remarks: [] }));
  const { node, follow } = await fileCard([file, 1], lines, 1);
  return { nodes: [node], follow };
}
