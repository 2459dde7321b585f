//! What bounds a kernel, after Williams, Waterman and Patterson, "Roofline" (CACM 52(4), 2009).

use bbprof_counters::{Peaks, Precision, Space, Unit};
use bbprof_text::units::{percent, rate};

use crate::work::Work;

/// A kernel that reaches this share of a peak is bound by it.
const BOUND: f64 = 0.5;

/// What explains a kernel's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// The bandwidth of global memory.
    Memory,
    /// The rate of arithmetic.
    Arithmetic,
    /// Neither does.
    Neither,
    /// It cannot be told: caches may serve its bytes, or it does work whose peak is not known.
    Unknown,
}

impl Bound {
    /// As JSON spells it.
    pub fn code(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Arithmetic => "arithmetic",
            Self::Neither => "neither",
            Self::Unknown => "unknown",
        }
    }
}

/// The rates of an original kernel, against its device's peaks.
#[derive(Clone, Copy, Debug)]
pub struct Roofline {
    /// Of its footprint, or else of the global bytes that it requested.
    pub bytes_per_second: f64,
    /// Whether those are of its footprint.
    pub is_of_footprint: bool,
    /// With those of tensor cores.
    pub flops_per_second: f64,
    /// The share of its time that its bytes would take at the peak.
    pub memory_share: f64,
    /// The same for its flops, without those of tensor cores.
    pub arithmetic_share: f64,
    /// What follows from those two.
    pub bound: Bound,
    has_tensor_work: bool,
}

impl Roofline {
    /// `is_whole` says whether the `footprint` has all its global accesses.
    pub(crate) fn new(
        work: &Work,
        (footprint, is_whole): (Option<u64>, bool),
        time_ns: u64,
        peaks: Peaks,
    ) -> Option<Self> {
        let seconds = (time_ns > 0 && peaks.bytes > 0 && peaks.f32_flops > 0)
            .then_some(time_ns as f64 / 1e9)?;
        let footprint = footprint.filter(|_| is_whole);
        let bytes_per_second =
            footprint.map_or(work.space(Space::Global).bytes(), u128::from) as f64 / seconds;
        let at_peak = work.precisions(Unit::Arithmetic).map(|(precision, flops)| {
            flops as f64
                / match precision {
                    Precision::F64 => peaks.f64_flops.unwrap_or(peaks.f32_flops).max(1) as f64,
                    Precision::F32 => peaks.f32_flops as f64,
                    // They come in pairs.
                    _ => 2.0 * peaks.f32_flops as f64,
                }
        });
        let (memory_share, arithmetic_share) = (
            bytes_per_second / peaks.bytes as f64,
            at_peak.fold(0.0, |sum, one| sum + one) / seconds,
        );
        let has_tensor_work = work.flops_of(Unit::Tensor) > 0 || work.unsized_products > 0;
        let bound = match footprint {
            Some(_) if memory_share >= BOUND.max(arithmetic_share) => Bound::Memory,
            _ if arithmetic_share >= BOUND => Bound::Arithmetic,
            None if memory_share >= BOUND || work.global_is_incomplete() => Bound::Unknown,
            _ if has_tensor_work => Bound::Unknown,
            _ => Bound::Neither,
        };
        let (is_of_footprint, flops_per_second) =
            (footprint.is_some(), work.all_flops() as f64 / seconds);
        Some(Self {
            bytes_per_second,
            is_of_footprint,
            flops_per_second,
            memory_share,
            arithmetic_share,
            bound,
            has_tensor_work,
        })
    }

    /// The share of its bound that it reaches, if it has one.
    pub fn reached(&self) -> Option<f64> {
        match self.bound {
            Bound::Memory => Some(self.memory_share),
            Bound::Arithmetic => Some(self.arithmetic_share),
            Bound::Neither | Bound::Unknown => None,
        }
    }

    /// Its rates in words. Those of a footprint are estimates if `work` has those.
    pub fn rates(&self, work: &Work) -> Vec<String> {
        let [bytes, part] = [rate(self.bytes_per_second, "B/s"), percent(self.memory_share)]
            .map(|figure| if self.is_of_footprint { work.marked(figure) } else { figure });
        let which = if self.is_of_footprint { "distinct" } else { "requested" };
        let of_peak = if self.has_tensor_work {
            String::new()
        } else {
            format!(", {} of peak", percent(self.arithmetic_share))
        };
        let flops =
            (self.flops_per_second > 0.0).then(|| rate(self.flops_per_second, "FLOP/s") + &of_peak);
        [format!("{bytes} {which}, {part} of peak")].into_iter().chain(flops).collect()
    }

    /// What they mean.
    pub fn verdict(&self) -> String {
        let gain = |part: f64| format!("at most {:.2} times as fast", part.recip().max(1.0));
        match self.bound {
            Bound::Memory if self.memory_share > 1.1 => {
                "faster than memory allows, so its data stays in a cache".into()
            }
            Bound::Memory => {
                format!("bound by memory: with these bytes, it can get {}", gain(self.memory_share))
            }
            Bound::Arithmetic => format!(
                "bound by arithmetic: with these flops, it can get {}",
                gain(self.arithmetic_share)
            ),
            Bound::Neither => "neither memory nor arithmetic explains its time".into(),
            Bound::Unknown if self.has_tensor_work => {
                "its bound is not known, since the peak of tensor cores is not measured".into()
            }
            Bound::Unknown => {
                "its bound is not known without its footprint, since caches may serve those bytes"
                    .into()
            }
        }
    }
}
