//! What events have shown of a kernel's time, and which of its launches need them.
//!
//! Two timed events cost about as much as a short launch. So once the timeline is full, a kernel
//! that has long been short is timed now and then, and each time stands for those that follow.

use bbprof_protocol::Shape;
use rustc_hash::FxHashMap;

const SHORT_NS: u64 = 50_000;
const STREAK: u32 = 100;
/// A prime, so that it does not fall in step with an application's loop.
const STRIDE: u64 = 17;
const SHAPES: usize = 64;

#[derive(Default)]
pub(super) struct Sampling {
    /// How many timed launches in a row were short.
    streak: u32,
    untimed: u64,
    /// The first shapes that were launched, each with its latest time.
    latest_ns: FxHashMap<Shape, Option<u64>>,
}

impl Sampling {
    /// Whether no launch of `shape` has come before this one.
    pub(super) fn is_first(&mut self, shape: Shape) -> bool {
        let is_first = self.latest_ns.len() < SHAPES && !self.latest_ns.contains_key(&shape);
        self.latest_ns.extend(is_first.then_some((shape, None)));
        is_first
    }

    /// Whether the next launch, of `shape`, may go without being timed.
    pub(super) fn skips(&mut self, shape: &Shape) -> bool {
        self.untimed = (self.untimed + 1) % STRIDE;
        self.streak >= STREAK
            && self.untimed != 0
            && self.estimate(shape).is_some_and(|ns| ns < SHORT_NS)
    }

    pub(super) fn measured(&mut self, shape: &Shape, duration_ns: u64) {
        self.streak = if duration_ns < SHORT_NS { self.streak.saturating_add(1) } else { 0 };
        self.latest_ns.entry(*shape).and_modify(|latest| *latest = Some(duration_ns));
    }

    /// What stands for a launch of `shape` that has no time of its own.
    pub(super) fn estimate(&self, shape: &Shape) -> Option<u64> {
        *self.latest_ns.get(shape)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_has_been_short_goes_untimed() {
        let [small, large] = [32, 64].map(|size| Shape { global: [size, 1, 1], local: None });
        let mut sampling = Sampling::default();
        assert!(sampling.is_first(small) && !sampling.is_first(small));
        let skipped =
            |sampling: &mut Sampling, shape| (0..34).filter(|_| sampling.skips(shape)).count();
        (0..99).for_each(|_| sampling.measured(&small, 5_000));
        assert_eq!(skipped(&mut sampling, &small), 0);
        sampling.measured(&small, 5_000);
        assert_eq!((skipped(&mut sampling, &small), skipped(&mut sampling, &large)), (32, 0));
        sampling.measured(&small, 50_000);
        assert_eq!(skipped(&mut sampling, &small), 0);
    }
}
