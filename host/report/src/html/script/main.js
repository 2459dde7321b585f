// Puts the page together.

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
}

function showKernels() {
  const [charts, detail] = [el("div", { class: "cards" }), el("div", { id: "kernel" })];
  /** @param {Kernel} kernel */
  const show = (kernel) => {
    rows.forEach((row, other) => row.classList.toggle("chosen", other === kernel));
    charts.replaceChildren(mixChart(kernel), intensityChart(kernel, choose));
    showKernel(detail, kernel);
  };
  // The address keeps the choice, so that Back works and a link can name a kernel.
  /** @param {Kernel} kernel */
  const choose = (kernel) => {
    location.hash = `kernel-${model.kernels.indexOf(kernel)}`;
    detail.scrollIntoView({ behavior: "smooth" });
  };
  const follow = () => show(model.kernels[Number(location.hash.split("-")[1])] ?? model.kernels[0]);
  const { rows, node } = kernelTable(choose);
  document.body.append(node, ...(model.kernels.length > 1 ? [charts, detail] : [detail, charts]));
  addEventListener("hashchange", follow);
  follow();
}

document.title = model.command ? `${model.command} · bbprof` : document.title;
fill(document.body, {}, [
  el("header", { class: "heading" },
    el("h1", {}, el("span", {}, "bb"), "prof"), named(model.command),
    span("dim clip", model.devices.join(", ")),
    el("button", { id: "theme", class: "button end", click: switchTheme }, "Theme")),
  model.partial !== null &&
    el("p", { class: "card notice" }, el("b", {}, "Partial profile: "), model.partial),
  totals(),
  model.notes.length > 0 &&
    el("div", { class: "card notice" }, ...model.notes.map((note) => el("p", {}, note))),
]);
if (model.kernels.length) showKernels();
fill(document.body, {}, [
  model.skipped.length > 0 && skippedTable(),
  el("footer", {}, "Counts are exact, per work-item, and of IR instructions: "
    + "not of the machine code that the driver makes of them."),
]);
