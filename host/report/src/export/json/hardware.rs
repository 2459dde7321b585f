//! The fields for a kernel's requests, its resources and its roofline.

use bbprof_analysis::{AccessRow, KernelFigures, Limit, Work};
use bbprof_counters::{Pattern, Space};
use serde::Serialize;

/// What the addresses of some instructions showed.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct MemoryEntry {
    /// Whether these figures, and those of warps and lanes, are scaled up from a sample.
    estimated: bool,
    global: GlobalEntry,
    local: LocalEntry,
    #[serde(flatten)]
    of_kernel: Option<KernelMemory>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct GlobalEntry {
    requests: u128,
    sectors: u128,
    ideal_sectors: u128,
    /// Of a kernel: the distinct bytes of each launch, summed.
    #[serde(skip_serializing_if = "Option::is_none")]
    footprint_bytes: Option<u64>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct LocalEntry {
    requests: u128,
    wavefronts: u128,
    ideal_wavefronts: u128,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct KernelMemory {
    warp_size: u128,
    reuse: Option<f64>,
    distinct_intensity: Option<f64>,
    /// The opcodes that touch global memory, and that these figures leave out.
    unrecorded: Vec<String>,
    accesses: Vec<AccessEntry>,
}

/// One access of one instruction.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct AccessEntry {
    at: String,
    instruction: String,
    space: Space,
    /// `load`, `store` or `atomic`.
    kind: &'static str,
    bytes: u32,
    requests: u64,
    #[serde(flatten)]
    pieces: Pieces,
    /// `same-address`, `consecutive`, `strided` or `scattered`, unless no request had two lanes.
    pattern: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stride_bytes: Option<i64>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
enum Pieces {
    Global { sectors: u64, ideal_sectors: u64 },
    Local { wavefronts: u64, ideal_wavefronts: u64, conflicts: u64 },
}

/// What the original takes of its device.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ResourcesEntry {
    registers: Option<u32>,
    private_bytes: u64,
    spill_bytes: Option<u64>,
    local_bytes: u64,
    multiprocessors: u32,
    occupancy: Option<f64>,
    /// `registers`, `local-memory`, `group-size` or `groups`.
    occupancy_limit: Option<&'static str>,
    waves: Option<f64>,
}

/// The rates of the original, against the device's peaks.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct RooflineEntry {
    bytes_per_second: f64,
    /// Whether those are of its footprint, and not all that it requested.
    is_of_footprint: bool,
    flops_per_second: f64,
    memory_share: f64,
    arithmetic_share: f64,
    /// `memory`, `arithmetic`, `neither` or `unknown`.
    bound: &'static str,
}

/// For a part of a kernel, if that has requests.
pub(super) fn memory(work: &Work) -> Option<MemoryEntry> {
    (!work.requests.is_empty()).then(|| sums(work))
}

fn sums(work: &Work) -> MemoryEntry {
    let [global, local] = [Space::Global, Space::Local].map(|space| work.requests_to(space));
    MemoryEntry {
        estimated: work.is_estimate,
        global: GlobalEntry {
            requests: global.count,
            sectors: global.pieces,
            ideal_sectors: global.ideal,
            footprint_bytes: None,
        },
        local: LocalEntry {
            requests: local.count,
            wavefronts: local.pieces,
            ideal_wavefronts: local.ideal,
        },
        of_kernel: None,
    }
}

pub(super) fn kernel_memory(kernel: &KernelFigures) -> Option<MemoryEntry> {
    let mut entry = kernel.counts.traced.map(|_| sums(&kernel.work))?;
    let all = kernel
        .functions
        .iter()
        .flat_map(|body| body.counts.accesses.iter().map(move |one| (body, one)));
    let accesses = all.map(|(body, access)| {
        let instruction =
            &body.function.blocks[access.block].instructions[access.instruction as usize];
        let row = AccessRow::new(
            kernel.listing,
            instruction,
            access,
            kernel.own_site(body, access.block, instruction.location),
        );
        AccessEntry {
            at: row.site,
            instruction: instruction.text.clone(),
            space: access.space,
            kind: row.verb.name(),
            bytes: access.bytes,
            requests: access.requests,
            pieces: match access.space {
                Space::Local => Pieces::Local {
                    wavefronts: access.pieces,
                    ideal_wavefronts: access.ideal,
                    conflicts: access.conflicts,
                },
                _ => Pieces::Global { sectors: access.pieces, ideal_sectors: access.ideal },
            },
            pattern: access.pattern.map(|pattern| match pattern {
                Pattern::SameAddress => "same-address",
                Pattern::Consecutive => "consecutive",
                Pattern::Strided(_) => "strided",
                _ => "scattered",
            }),
            stride_bytes: if let Some(Pattern::Strided(bytes)) = access.pattern {
                Some(bytes)
            } else {
                None
            },
        }
    });
    entry.global.footprint_bytes = kernel.footprint();
    entry.of_kernel = Some(KernelMemory {
        warp_size: kernel.work.lanes(),
        reuse: kernel.reuse(),
        distinct_intensity: kernel.distinct_intensity(),
        unrecorded: kernel.unrecorded.keys().map(|&opcode| opcode.into()).collect(),
        accesses: accesses.collect(),
    });
    Some(entry)
}

pub(super) fn resources(kernel: &KernelFigures) -> Option<ResourcesEntry> {
    let (own, occupancy) = (kernel.resources?, kernel.occupancy());
    Some(ResourcesEntry {
        registers: own.registers,
        private_bytes: own.private_bytes,
        spill_bytes: kernel.spill_bytes(),
        local_bytes: own.local_bytes,
        multiprocessors: own.multiprocessors,
        occupancy: occupancy.map(|own| own.share),
        occupancy_limit: occupancy.and_then(|own| own.limit).map(Limit::code),
        waves: occupancy.map(|own| own.waves),
    })
}

pub(super) fn roofline(kernel: &KernelFigures) -> Option<RooflineEntry> {
    kernel.roofline().map(|own| RooflineEntry {
        bytes_per_second: own.bytes_per_second,
        is_of_footprint: own.is_of_footprint,
        flops_per_second: own.flops_per_second,
        memory_share: own.memory_share,
        arithmetic_share: own.arithmetic_share,
        bound: own.bound.code(),
    })
}
