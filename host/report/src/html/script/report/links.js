// The fields of an address that name a kernel and a place in its code.

/** @type {Fields} */
const NOWHERE = { file: null, line: null, function: null, block: null };

/** @type {(spot: ?Spot) => Fields} */
const spotFields = (spot) => ({
  ...NOWHERE,
  ...(spot?.line && { file: model.files[spot.line[0]].name, line: spot.line[1] }),
  ...(spot?.block && { function: spot.block[0], block: spot.block[1] }),
});

/** @type {(kernel: Kernel, spot?: ?Spot) => Fields} */
const toKernel = (kernel, spot = null) => ({ view: "kernel", kernel: kernel.name, ...spotFields(spot) });

/** @type {(body: Counts, block: number, at?: ?At) => Spot} */
const blockSpot = (body, block, at) => ({ block: [body.id, body.code.blocks[block].label], line: at ?? undefined });

/** The file that the address names, or -1. */
const addressedFile = () => model.files.findIndex(({ name }) => name === address().get("file"));

/** @type {() => ?At} */
const addressedLine = () => {
  const [file, line] = [addressedFile(), Number(address().get("line"))];
  return file >= 0 && line > 0 ? [file, line] : null;
};

/** What a column of places sorts by, and shows. @type {(spot: ?Spot, otherwise?: string) => Key} */
const spotKey = (spot, otherwise) => {
  if (spot?.line) return [model.files[spot.line[0]].name, spot.line[1]];
  return otherwise ?? spot?.block?.[1];
};

/** @type {(a: At, b: ?At | undefined) => boolean} */
const samePlace = (a, b) => a[0] === b?.[0] && a[1] === b[1];
