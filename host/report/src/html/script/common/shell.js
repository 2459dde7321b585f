// What every page has: its header, its theme, and a view that follows the address.

/**
 * A view with a `follow` stays while only other fields change than those that name it.
 * @typedef {{nodes: Child[], follow?: (isNew: boolean) => void | Promise<void>}} View
 */

const THEME = "bbprof-theme";

/** A frame in a notebook has no storage. @type {(use: (storage: Storage) => string | null | void) => string | null} */
const withStorage = (use) => {
  try {
    return use(localStorage) ?? null;
  } catch {
    return null;
  }
};

function themeButton() {
  const { dataset } = document.documentElement;
  dataset.theme = withStorage((storage) => storage.getItem(THEME)) ?? "";
  const click = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const theme = (dataset.theme = (dataset.theme || system) === "dark" ? "light" : "dark");
    withStorage((storage) => storage.setItem(THEME, theme));
  };
  return el("button", { id: "theme", class: "button end", click }, "Theme");
}

/**
 * Links of which one is the present one.
 * @param {string} label @param {[title: string, target: Fields | (() => Fields), isPresent: boolean][]} all
 */
const tabs = (label, all) =>
  el("nav", { class: "tabs", "aria-label": label }, all.map(([title, target, isPresent]) =>
    el("a", { ...leadingTo(target), "aria-current": isPresent ? "true" : null }, title)));

/**
 * @param {{title: string, about: Child[], footer: string, naming: () => string[], view: () => Promise<View>}} page
 *   `naming` gives the fields of the address that say which view it is.
 */
function startPage({ title, about, footer, naming, view }) {
  const main = el("main", { tabindex: -1 });
  document.title = title ? `${title} · bbprof` : document.title;
  document.body.append(
    el("header", { class: "heading" }, el("h1", {}, link({}, el("span", {}, "bb"), "prof")), about, themeButton()),
    main, el("footer", {}, footer));
  /** @type {{name: string, view: View} | null} */
  let shown = null;
  let turn = Promise.resolve();
  const follow = async () => {
    const name = JSON.stringify(naming().map((field) => address().get(field)));
    if (shown?.name === name && shown.view.follow) return shown.view.follow(false);
    const [isFirst, hasMoved, focused] = [!shown, shown?.name !== name, document.activeElement?.textContent];
    shown = { name, view: await view() };
    main.replaceChildren();
    fill(main, {}, shown.view.nodes);
    if (hasMoved) scrollTo(0, 0);
    // The keyboard goes on from the tab that it has just used.
    const tab = [...main.querySelectorAll(".tabs a, .tools > *")].find((own) => own.textContent === focused);
    if (!isFirst) (tab instanceof HTMLElement ? tab : main).focus({ preventScroll: true });
    return shown.view.follow?.(true);
  };
  const onChange = () => {
    main.ariaBusy = "true";
    const own = (turn = turn.then(follow).catch(reportError).finally(() => {
      if (own === turn) main.ariaBusy = null;
    }));
  };
  addEventListener("hashchange", onChange);
  onChange();
}
