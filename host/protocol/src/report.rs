//! What ran.

use bbprof_driver::Usage;
use nanoserde::{DeBin, SerBin};

use crate::{
    Caller, ClosedRange, Configuration, ModuleKey, Offload, Phase, Prepared, Reason, TensorMap,
};

/// Launches that have finished, with the counts of just those launches. Reports add up, so the
/// sum of those that arrived is consistent whenever a process ends.
#[derive(Debug, Default, SerBin, DeBin)]
pub struct Report {
    pub counters: Option<Counters>,
    pub kernels: Vec<KernelTotals>,
    /// The addresses of one launch, whose counts may come in another report.
    pub trace: Option<Trace>,
    pub resources: Vec<Resources>,
    /// Who launched all of those, if there is more to say than the process.
    pub caller: Option<Caller>,
    /// Of those launches, their counts and the timeline.
    pub phase: Phase,
    /// An autotuner's launches of each kernel, which are in nothing else.
    pub trials: Vec<(String, u64)>,
    pub timeline: Vec<Span>,
    pub ranges: Vec<ClosedRange>,
    /// Launches that the timeline had no room for.
    pub timeline_dropped: u64,
    /// Bytes copied.
    pub to_device: u64,
    pub to_host: u64,
    pub offload: Offload,
    /// The bytes of the box of each tensor map that a launch got, where they are known.
    pub boxes: Vec<(ModuleKey, TensorMap, Option<u64>)>,
    pub devices: Vec<String>,
    pub notes: Vec<String>,
    /// Why launches are missing.
    pub partial: Option<String>,
}

/// What launches added to a module's counter buffer.
#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Counters {
    pub module: ModuleKey,
    /// The size of the buffer.
    pub bytes: u64,
    /// The 64-bit words that changed: the place of each, and what it gained.
    pub words: Vec<(u32, u64)>,
}

impl Counters {
    /// What a buffer has gained from `before` to `now`. An empty `before` stands for zeros.
    pub fn between(module: ModuleKey, before: &[u8], now: &[u8]) -> Self {
        let word = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes);
        let before = before.as_chunks().0.iter().map(word).chain(std::iter::repeat(0));
        let gains =
            now.as_chunks().0.iter().zip(before).map(|(now, old)| word(now).wrapping_sub(old));
        let words = (0..).zip(gains).filter(|&(_, gain)| gain != 0).collect();
        Self { module, bytes: now.len() as u64, words }
    }

    /// Adds these to `buffer`, which is empty or holds earlier counters of the same module.
    pub fn add_to(&self, buffer: &mut Vec<u8>) {
        buffer.resize(self.bytes as usize, 0);
        for &(place, gain) in &self.words {
            if let Some(word) = buffer.as_chunks_mut().0.get_mut(place as usize) {
                *word = u64::from_le_bytes(*word).wrapping_add(gain).to_le_bytes();
            }
        }
    }
}

/// What one launch has written to its area, without the zeros at its end.
#[derive(Debug, SerBin, DeBin)]
pub struct Trace {
    pub module: ModuleKey,
    words: Vec<u64>,
}

impl Trace {
    pub fn new(module: ModuleKey, area: &[u8]) -> Self {
        let all = area.as_chunks().0;
        let used = all.iter().rposition(|word| *word != [0; 8]).map_or(0, |last| last + 1);
        Self { module, words: all[..used].iter().map(|word| u64::from_le_bytes(*word)).collect() }
    }

    pub fn into_area(self) -> Vec<u8> {
        Vec::from_iter(self.words.into_iter().map(u64::to_le_bytes)).into_flattened()
    }
}

/// What the original of a kernel takes.
#[derive(Debug, SerBin, DeBin)]
pub struct Resources {
    pub kernel: String,
    pub configuration: Configuration,
    pub usage: Usage,
}

/// Whether launches have counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerBin, DeBin)]
pub enum Outcome {
    Counted(ModuleKey),
    Skipped(Reason),
}

/// What a shader's launches are to be reported as.
#[derive(Debug, SerBin, DeBin)]
pub struct DescribedShader {
    pub name: String,
    pub configuration: Configuration,
    pub group: Option<[u32; 3]>,
    pub outcome: Outcome,
    /// If it is counted.
    pub prepared: Option<Prepared>,
}

/// What the host saw of one kernel's launches. Their times may come in another report.
#[derive(Debug, SerBin, DeBin)]
pub struct KernelTotals {
    pub name: String,
    pub configuration: Configuration,
    pub outcome: Outcome,
    /// How many launches had each shape.
    pub shapes: Vec<(Shape, u64)>,
    pub times: Vec<AlikeTimes>,
    /// Why some launch has no time.
    pub untimed: Option<Untimed>,
}

impl KernelTotals {
    pub fn launches(&self) -> u64 {
        self.shapes.iter().map(|(_, launches)| launches).sum()
    }
}

/// Launches of one shape that took nearly the same time.
#[derive(Debug, SerBin, DeBin)]
pub struct AlikeTimes {
    pub shape: Shape,
    pub source: TimeSource,
    pub launches: u64,
    pub total_ns: u64,
}

/// As `bbprof_counters::TimeSource`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum TimeSource {
    Cupti,
    CudaEvents,
    OpenClEvents,
    VulkanTimestamps,
    Estimate,
}

/// Why a launch has no time.
#[derive(Clone, Copy, Debug, SerBin, DeBin)]
pub enum Untimed {
    InGraph,
    InCommandBuffer,
    InConditionalNode,
    InDraw,
    Simultaneous,
    Compiling,
    SlowCall,
    NoRecord,
    Failed,
}

/// The size of a launch, in work-items. It is the default if the host does not know it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerBin, DeBin)]
pub struct Shape {
    pub global: [u64; 3],
    /// Unless the driver chose.
    pub local: Option<[u64; 3]>,
}

impl Shape {
    /// From the sizes of a CUDA grid, in blocks, and of a block.
    pub fn of_blocks(sizes: [u32; 6]) -> Self {
        let [blocks, local] = [0, 3].map(|first| [0, 1, 2].map(|n| u64::from(sizes[first + n])));
        Self { global: [0, 1, 2].map(|n| blocks[n] * local[n]), local: Some(local) }
    }

    pub fn work_items(&self) -> u64 {
        self.global.into_iter().fold(1, u64::saturating_mul)
    }
}

/// When and where a launch ran.
#[derive(Clone, Copy, Debug, SerBin, DeBin)]
pub struct Timing {
    pub source: TimeSource,
    /// Tells apart the queues or streams of a process.
    pub queue: u64,
    /// Since the Unix epoch.
    pub start_ns: u64,
    pub duration_ns: u64,
}

/// One launch on the timeline.
#[derive(Debug, SerBin, DeBin)]
pub struct Span {
    /// An index into the report's kernels.
    pub kernel: u32,
    pub shape: Shape,
    pub timing: Timing,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_changed_travel_and_they_add_up() {
        let buffer = |words: [u64; 4]| words.map(u64::to_le_bytes).concat();
        let (first, second) = (buffer([5, 0, u64::MAX, 0]), buffer([5, 7, 1, 0]));
        let gains = [(&[][..], &first), (&first, &second)]
            .map(|(before, now)| Counters::between(ModuleKey(0), before, now));
        assert_eq!(gains[1].words, [(1, 7), (2, 2)]);
        let mut sum = Vec::new();
        gains.iter().for_each(|gain| gain.add_to(&mut sum));
        assert_eq!(sum, second);
    }
}
