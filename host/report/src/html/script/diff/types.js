// The shapes that diff.rs writes. This file is for the type checker, and is not part of the page.

/**
 * @typedef {{old: Figure, new: Figure, difference: Figure, share: Figure}} Change
 * @typedef {{file: string, number: Figure, text: string, values: Change}} ChangedLine
 * @typedef {{name: string, lacks: [?string, ?string], values: Change, time: ?Change,
 *   metrics: [string, Change][], lines: ChangedLine[]}} Pair
 * @typedef {{commands: [string, string], metric: string, rule: ?string, passed: boolean, faults: string[],
 *   notes: string[], kernels: Pair[]}} Comparison
 */
