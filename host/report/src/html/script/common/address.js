// The address holds all that is shown, so that a link or a reload gives the same view.

/** @typedef {Record<string, string | number | null | undefined>} Fields */

const address = () => new URLSearchParams(location.hash.slice(1));

/** @type {(fields: Fields) => string} */
const toHash = (fields) => {
  const given = Object.entries(fields).filter(([, value]) => (value ?? "") !== "");
  return `#${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
};

/** The present address with `changes`. @type {(changes: Fields) => Fields} */
const here = (changes) => ({ ...Object.fromEntries(address()), ...changes });

/** @param {Fields} fields */
function go(fields) {
  const before = location.hash;
  location.hash = toHash(fields);
  if (location.hash === before) dispatchEvent(new Event("hashchange"));
}

/** Notes what a view has already done, with no step for Back to undo. @param {Fields} changes */
function remember(changes) {
  history.replaceState(null, "", location.href.split("#")[0] + toHash(here(changes)));
}

/**
 * A notebook shows the page in a frame, where a plain link would lead to the notebook's own address.
 * @param {Fields | (() => Fields)} target
 * @returns {Attributes}
 */
function leadingTo(target) {
  const fields = () => (typeof target === "function" ? target() : target);
  return {
    href: toHash(fields()),
    draggable: "false",
    click: (event) => {
      event.stopPropagation();
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      if (!event.detail || !isSelecting()) go(fields());
    },
  };
}

/** @type {(target: Fields | (() => Fields), ...children: Child[]) => HTMLElement} */
const link = (target, ...children) => el("a", leadingTo(target), children);
