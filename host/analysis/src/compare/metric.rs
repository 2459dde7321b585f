//! What a gate measures, and how much it may grow.

use bbprof_counters::{Class, Precision, Space, Unit};
use bbprof_text::units::{self, decimal, share};

use crate::Error;
use crate::memory::piece_name;
use crate::work::{CLASSES, PRECISIONS, SPACES, Work, total};

/// A sum to compare, parsed from a name such as `instructions`, `flops` or `global-bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Metric(Kind);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Instructions,
    WarpInstructions,
    Flops,
    FlopsOf(Precision),
    MathCalls,
    Bytes(Space),
    /// Sectors or wavefronts.
    Pieces(Space),
    Atomics,
    Barriers,
    Class(Class),
}

impl Metric {
    pub(super) fn sums() -> impl Iterator<Item = Self> {
        let work = [Kind::Instructions, Kind::WarpInstructions, Kind::Flops];
        let precisions = PRECISIONS.map(Kind::FlopsOf);
        let bytes = SPACES.map(Kind::Bytes);
        work.into_iter()
            .chain(precisions)
            .chain(bytes)
            .chain([Space::Global, Space::Local].map(Kind::Pieces))
            .chain([Kind::MathCalls, Kind::Atomics, Kind::Barriers])
            .map(Self)
    }

    pub(super) fn classes() -> impl Iterator<Item = Self> {
        CLASSES.into_iter().map(|class| Self(Kind::Class(class)))
    }

    pub(super) fn of(self, work: &Work) -> u128 {
        match self.0 {
            Kind::Instructions => work.instructions,
            Kind::WarpInstructions => work.warp_instructions,
            Kind::Flops => work.all_flops(),
            Kind::FlopsOf(precision) => work.arithmetic(precision),
            Kind::MathCalls => work.flops_of(Unit::Math),
            Kind::Bytes(space) => work.space(space).bytes(),
            Kind::Pieces(space) => work.requests_to(space).pieces,
            Kind::Atomics => work.atomics,
            Kind::Barriers => work.barriers,
            Kind::Class(class) => work.class(class),
        }
    }

    /// Whether the profile that `work` comes from has this metric.
    pub(super) fn is_measured(self, work: &Work) -> bool {
        match self.0 {
            Kind::WarpInstructions => work.active_lanes == work.instructions,
            Kind::Pieces(_) => work.traced_instructions == work.instructions,
            _ => true,
        }
    }

    /// The value of `--detail` that measures it.
    pub(super) fn detail(self) -> &'static str {
        if self.0 == Kind::WarpInstructions { "warps" } else { "memory" }
    }

    /// Whether it depends on the size of a warp, and may be scaled up from a sample.
    pub(super) fn is_of_warps(self) -> bool {
        matches!(self.0, Kind::WarpInstructions | Kind::Pieces(_))
    }

    /// The work that may belong to this metric, and that it cannot include.
    pub(super) fn unseen(self, work: &Work) -> u128 {
        let space = match self.0 {
            Kind::Bytes(space) => space,
            Kind::Flops => return work.unsized_products,
            _ => return 0,
        };
        let generic = work.space(Space::Generic);
        let elsewhere = if space == Space::Generic { 0 } else { generic.bytes() };
        total([work.space(space).unsized_accesses(), generic.unsized_accesses(), elsewhere])
    }
}

/// `value` in the unit of `metric`.
pub fn spell(metric: Metric, value: u128) -> String {
    if matches!(metric.0, Kind::Bytes(_)) { units::bytes(value) } else { units::count(value) }
}

/// How `new` differs from `old`: `+5.00%`, `same` or `new`.
pub fn change(old: u128, new: u128) -> String {
    let sign = if new > old { '+' } else { '-' };
    match share(old.abs_diff(new), old) * 100.0 {
        0.0 => "same".into(),
        _ if old == 0 => "new".into(),
        ..0.001 => format!("{sign}<0.001%"),
        percent => format!("{sign}{}%", decimal(percent)),
    }
}

impl std::fmt::Display for Metric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            Kind::Instructions => f.write_str("instructions"),
            Kind::WarpInstructions => f.write_str("warp-instructions"),
            Kind::Flops => f.write_str("flops"),
            Kind::FlopsOf(precision) => write!(f, "{precision}-flops"),
            Kind::MathCalls => f.write_str("math-calls"),
            Kind::Bytes(space) => write!(f, "{space}-bytes"),
            Kind::Pieces(space) => f.write_str(piece_name(space)),
            Kind::Atomics => f.write_str("atomics"),
            Kind::Barriers => f.write_str("barriers"),
            Kind::Class(class) => write!(f, "{class}-instructions"),
        }
    }
}

impl std::str::FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let all = || Self::sums().chain(Self::classes());
        all().find(|metric| metric.to_string() == name).ok_or_else(|| Error::Metric {
            known: all().map(|metric| metric.to_string()).collect::<Vec<_>>().join(", "),
        })
    }
}

/// A share to grow by, parsed from `2%` or `2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Percent {
    /// A whole number, so that growth of exactly the limit passes.
    millionths: u64,
}

impl Percent {
    pub(super) fn is_exceeded(self, old: u128, new: u128) -> bool {
        new.saturating_sub(old).saturating_mul(100_000_000)
            > old.saturating_mul(self.millionths.into())
    }
}

impl std::fmt::Display for Percent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}%", self.millionths as f64 / 1e6)
    }
}

impl std::str::FromStr for Percent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.strip_suffix('%').unwrap_or(text).trim().parse::<f64>() {
            Ok(value @ 0.0..1e12) => Ok(Self { millionths: (value * 1e6).round() as u64 }),
            _ => Err(Error::Percent),
        }
    }
}
