// Launches and ranges in time.

/** Of the slices that start within one such part of the width, only the first is drawn, and any longer one. */
const RESOLUTION = 1200;

/** @type {(slice: Slice) => string} */
const sliceName = ([, , subject]) => (typeof subject === "number" ? model.kernels[subject].name : subject);

/** @type {(from: number, to: number) => Fields} */
const toWindow = (from, to) => here({ from: Math.floor(from), to: Math.max(Math.ceil(to), Math.floor(from) + 100) });

/** A kernel's slice leads to it, and a range's to its stretch of time. @type {(slice: Slice) => Fields} */
const toSlice = ([start, length, subject]) => (typeof subject === "number" ? toKernel(model.kernels[subject]) : toWindow(start, start + length));

/** @param {Slice[]} slices Those in the window. @param {number} from @param {number} width */
function lane(slices, from, width) {
  let drawnTo = -Infinity;
  const visible = slices.filter(([start, length]) => {
    const isHidden = start + length < drawnTo;
    if (!isHidden) drawnTo = Math.max(start + length, start + width / RESOLUTION);
    return !isHidden;
  });
  return el("div", { class: "lane" }, visible.map((slice) => {
    const [start, length, subject] = slice;
    const [left, right] = [Math.max(0, start - from), Math.min(width, start + length - from)].map((ns) => (100 * ns) / width);
    const colour = typeof subject === "number" ? `;background:${colourOf(subject)}` : "";
    return el("a", {
      ...leadingTo(() => toSlice(slice)), tabindex: -1, class: colour ? "frame clip kernel" : "frame clip",
      title: `${sliceName(slice)}: ${time(length)}`, style: `left:${left}%;width:${right - left}%${colour}`,
    }, right - left > 3 && sliceName(slice));
  }));
}

/** The axis, along which a drag chooses a stretch. @param {number} from @param {number} width */
function axis(from, width) {
  const band = el("i");
  const node = el("div", { class: "axis" }, band, [0, 1, 2, 3].map((at) => span("", at ? `+${time((width * at) / 4)}` : time(from))));
  /** @param {PointerEvent} event */
  const shareAt = (event) => Math.min(1, Math.max(0, (event.clientX - node.getBoundingClientRect().left) / node.clientWidth));
  let start = NaN;
  /** @param {PointerEvent} event */
  const ends = (event) => [start, shareAt(event)].sort((a, b) => a - b);
  return fill(node, {
    pointerdown: (event) => {
      start = shareAt(event);
      node.setPointerCapture(event.pointerId);
    },
    pointermove: (event) => {
      const [left, right] = ends(event);
      if (start >= 0) band.style.cssText = `left:${100 * left}%;width:${100 * (right - left)}%`;
    },
    pointerup: (event) => {
      const [left, right] = ends(event);
      start = NaN;
      if (right - left > 0.005) go(toWindow(from + left * width, from + right * width));
    },
  }, []);
}

/** @returns {Promise<View>} */
async function timelineView() {
  if (!model.timeline) return { nodes: [card("timeline", ["Timeline"], hint("The profile has no timeline. `bbprof run` and `bbprof launch` record one."))] };
  const { tracks, dropped } = await load(model.timeline);
  const end = tracks.flatMap(({ slices }) => slices).reduce((last, [start, length]) => Math.max(last, start + length), 1);
  const from = Math.max(0, Number(address().get("from")) || 0);
  const width = Math.max(1, (Number(address().get("to")) || end) - from);
  const inView = tracks.map(({ slices }) => slices.filter(([start, length]) => start <= from + width && start + length >= from));
  /** @type {(title: string, start: number, stop: number) => HTMLElement} */
  const tool = (title, start, stop) => el("a", { ...leadingTo(() => toWindow(Math.max(0, start), Math.min(end, stop))), class: "button" }, title);
  const back = Math.min(from, width / 2);
  const on = Math.max(0, Math.min(end - from - width, width / 2));
  const tools = el("span", { class: "tools end" },
    tool("Earlier", from - back, from + width - back), tool("Later", from + on, from + width + on),
    tool("Zoom in", from + width / 4, from + (3 * width) / 4), tool("Zoom out", from - width / 2, from + (3 * width) / 2), tool("All", 0, end));
  const table = new Table("slices", inView.flat(), [
    { title: "What", key: sliceName, kind: "text" },
    { title: "Start", key: ([start]) => [start, time(start)] },
    { title: "Length", key: ([, length]) => [length, time(length)] },
  ], { order: "-Length", target: toSlice });
  return {
    nodes: [card("timeline", ["Timeline", tools],
      el("div", { class: "content tracks" }, el("span"), axis(from, width),
        tracks.flatMap(({ title }, at) => [el("span", { class: "dim clip", title }, title), lane(inView[at], from, width)])),
      hint(`Drag along the axis to zoom. Ranges are in the host's time, so their launches may run after they end.${dropped ? ` The profile had no room for ${exact(dropped)} more launches.` : ""}`),
      inView.flat().length > 0 && table.node)],
  };
}
