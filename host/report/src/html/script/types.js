// The shapes that model.rs writes. This file is for type checkers, and is not part of the page.

/**
 * @typedef {[file: number, line: number]} Place
 * @typedef {{at: Place, runs: number, own: number, all: number, lanes: ?number,
 *   remarks: string[]}} Line
 * @typedef {{site: string, header: number, depth: number, trips: ?number,
 *   instructions: number}} Loop
 * @typedef {{site: string, block: number, visits: number, split: string, idle: ?number}} Branch
 * @typedef {{code: number, instructions: number, calls: number, blocks: number[], edges: number[],
 *   guards: number[], warps: number[], loops: Loop[], branches: Branch[]}} Counts
 * @typedef {{name: string, full_name: string, ir: string, launches: ?number, items: ?number,
 *   time: ?number,
 *   instructions: number, flops: number, bytes: number, incomplete: boolean, intensity: ?number,
 *   lanes: ?number, warp_size: number, estimated: boolean,
 *   classes: Record<string, number>, opcodes: [string, number][],
 *   facts: [string, string][], findings: {at: ?string, message: string}[], lines: Line[],
 *   bodies: Counts[], has_callees: boolean}} Kernel
 * @typedef {{label: string, row: number,
 *   instructions: [text: string, guard: ?number, frames: Place[]][]}} Block
 * @typedef {{from: number, to: ?number, exit: ?string, lane: number}} Edge
 * @typedef {{name: string, blocks: Block[], edges: Edge[], order: number[],
 *   loop_ends: number[]}} Code
 * @typedef {{name: string, launches: number, time: ?number, reason: string}} Skipped
 * @typedef {{command: string, devices: string[], partial: ?string, notes: string[],
 *   transfers: {to_device: number, to_host: number}, kernels: Kernel[], skipped: Skipped[],
 *   files: {path: string, lines: ?string[]}[], code: Code[]}} Model
 */
