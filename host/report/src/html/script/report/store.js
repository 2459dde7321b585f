// The report's data. What the first screen does not need is unpacked when a view asks for it.

/** @type {Model} */
const model = embeddedData();

/** @type {Map<number, Promise<any[]>>} */
const unpacked = new Map();

/** @type {<T>(part: Part<T>) => Promise<T>} */
const load = async ([batch, position]) => {
  if (!unpacked.has(batch)) {
    const bytes = Uint8Array.from(atob(model.batches[batch]), (letter) => letter.charCodeAt(0));
    unpacked.set(batch, new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json());
  }
  return (await unpacked.get(batch))?.[position];
};

/** @type {(part: Part<StoredDetail>) => Promise<Detail>} */
const loadDetail = async (part) => {
  const detail = await load(part);
  const bodies = detail.bodies.map(async (body) => ({ ...body, code: await load(body.code) }));
  return { ...detail, bodies: await Promise.all(bodies) };
};

/** @type {(file: number) => Promise<string[]>} */
const loadLines = async (file) => {
  const { lines } = model.files[file];
  return lines ? load(lines) : [];
};
