// Numbers as bbprof-text's units.rs spells them. A test holds the two against each other.

/** @typedef {[value: number, text: string]} Figure */

/** Rounds a tie to the even digit, as Rust does. @type {(value: number, places: number) => string} */
const fixed = (value, places) => {
  const tie = /^(.*[02468])\.?50{20}$/.exec(value.toFixed(places + 21));
  return tie ? tie[1] : value.toFixed(places);
};

/** @type {(value: number) => string} */
const decimal = (value) => fixed(value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : value >= 0.1 || !value ? 2 : 3);

/** @type {(value: number, units: string[]) => string} */
const scaled = (value, [unit, ...larger]) =>
  value / 1e3 >= 999.5 && larger.length ? scaled(value / 1e3, larger) : `${decimal(value / 1e3)} ${unit}`;

const grouping = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @type {(value: number) => string} */
const exact = (value) => (value > Number.MAX_SAFE_INTEGER ? "about " : "") + grouping.format(value);

/** @type {(value: number) => string} */
const count = (value) => (value < 1e5 ? exact(value) : scaled(value, [..."kMGTPE"]));

/** @type {(ns: number) => string} */
const time = (ns) => {
  if (ns < 1e3) return `${Math.round(ns)} ns`;
  return ns >= 1e9 ? `${decimal(ns / 1e9)} s` : scaled(ns, ["µs", "ms", "s"]);
};

/** @type {(share: number) => string} */
const percent = (share) => {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(share * 100 || 0)}%`;
};

/** @type {(value: number) => Figure} */
const counted = (value) => [value, count(value)];

/** @type {(text: string, length: number) => string} */
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
