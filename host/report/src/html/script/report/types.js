// The shapes that the Rust beside this folder writes. This file is for the type checker, and is not part of the page.

/**
 * Where a `T` is among the compressed batches.
 * @template T
 * @typedef {[batch: number, position: number] & {holds?: T}} Part
 */

/**
 * @typedef {[file: number, line: number]} At
 * @typedef {{line?: At, block?: [id: number, label: string]}} Spot
 * @typedef {{name: string, path: string, lines: ?Part<string[]>}} SourceFile
 *
 * @typedef {{label: string, row: number, instructions: [text: string, guard: ?number, frames: At[]][]}} Block
 * @typedef {{from: number, to: ?number, exit: ?string, lane: number}} Edge
 * @typedef {{name: string, blocks: Block[], edges: Edge[], order: number[], loop_ends: number[]}} Code
 * @typedef {{header: number, at: ?At, depth: number, trips: ?Figure, instructions: number}} Loop
 * @typedef {{block: number, at: ?At, visits: number, split: Figure, idle: ?Figure}} Branch
 * @typedef {{id: number, code: Part<Code>, instructions: number, calls: number, blocks: number[], edges: number[],
 *   guards: number[], warps: number[], loops: Loop[], branches: Branch[]}} StoredBody
 * @typedef {Omit<StoredBody, "code"> & {code: Code}} Counts
 * @typedef {{at: At, runs: number, own: number, all: number, lanes: ?number, remarks: string[]}} Line
 * @typedef {{site: string, spot: ?Spot, kind: string, requests: Figure, pieces: Figure, unit: string, ideal: Figure,
 *   waste: Figure, is_wasteful: boolean, pattern: string}} Access
 * @typedef {{ir: string, instructions: number, unplaced: number, has_lanes: boolean, warp_size: number,
 *   is_estimate: boolean, has_callees: boolean, facts: [string, string][], classes: Record<string, number>,
 *   opcodes: [string, number][], lines: Line[], accesses: Access[], bodies: StoredBody[]}} StoredDetail
 * @typedef {Omit<StoredDetail, "bodies"> & {bodies: Counts[]}} Detail
 *
 * @typedef {{bytes: Figure, flops: Figure, memory_share: Figure, arithmetic_share: Figure, verdict: string}} Roofline
 * @typedef {{size: Figure, launches: Figure, median: Figure, spread: Figure}} Size
 * @typedef {{name: string, full_name: string, kind: string, launches: ?Figure, time: ?Figure,
 *   skipped: [code: string, reason: string][], sizes: ?Part<Size[]>,
 *   counts: ?{instructions: Figure, flops: Figure, bytes: Figure, intensity: ?Figure, lanes: ?Figure,
 *     roofline: ?Roofline, detail: Part<StoredDetail>}}} Kernel
 * @typedef {{kernel: number, kind: string, site: ?string, spot: ?Spot, message: string}} Finding
 * @typedef {{symbol: string, name: string, standard: string, at: ?At, launches: Figure, host_runs: ?Figure,
 *   to_device: Figure, to_host: Figure, time: ?Figure, instructions: ?Figure, kernels: number[],
 *   shares_data_with: string[]}} Region
 * @typedef {{path: string[], kernel: number, launches: number, time: ?number, instructions: ?number}} Caller
 * @typedef {[start: number, length: number, subject: number | string]} Slice
 * @typedef {{tracks: {title: string, slices: Slice[]}[], dropped: number}} Timeline
 * @typedef {{spot: Spot, what: string, size: number, text: string}} Gap
 * @typedef {{file: ?number, runs: [line: number, runs: number][], kernel: ?number, gaps: Gap[]}} Gaps
 *
 * @typedef {{command: string, devices: string, partial: ?string, notes: string[], totals: [string, string][],
 *   timing: ?string, kernels: Kernel[], findings: Finding[], suggestion: ?string, regions: Region[],
 *   peaks: ?{bytes: number, f32_flops: number, f64_flops?: ?number}, ranges: ?Part<Caller[]>, stacks: ?Part<Caller[]>,
 *   timeline: ?Part<Timeline>, never_ran: ?Part<Gaps[]>, files: SourceFile[], batches: string[]}} Model
 */
