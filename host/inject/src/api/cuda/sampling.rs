//! Decides which launches of a kernel are timed.
//!
//! Two timed events cost about as much as a short launch. So once the timeline is full, a kernel
//! that has long been short is timed now and then, and each time stands for those that follow.

use bbprof_protocol::Shape;

const SHORT_NS: u64 = 50_000;
const STREAK: u32 = 100;
/// A prime, so that it does not fall in step with an application's loop.
const STRIDE: u64 = 17;

pub(super) const NOTE: &str = "Past the end of the timeline, kernels that take under 50 µs were \
    timed at every 17th launch, so their time is an estimate. Their counts are exact.";

#[derive(Default)]
pub(super) struct Sampling {
    /// How many timed launches in a row were short, and the most threads among them.
    streak: u32,
    threads: u64,
    untimed: u64,
    pub(super) latest_ns: u64,
}

impl Sampling {
    /// Whether the next launch, of `shape`, may go without being timed.
    pub(super) fn skips(&mut self, shape: &Shape) -> bool {
        self.untimed = (self.untimed + 1) % STRIDE;
        self.streak >= STREAK && shape.work_items() <= self.threads && self.untimed != 0
    }

    pub(super) fn measured(&mut self, shape: &Shape, duration_ns: u64) {
        if duration_ns < SHORT_NS {
            self.streak = self.streak.saturating_add(1);
            self.threads = self.threads.max(shape.work_items());
            self.latest_ns = duration_ns;
        } else {
            (self.streak, self.threads) = (0, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_has_been_short_goes_untimed() {
        let [small, large] = [32, 64].map(|size| Shape { global: [size, 1, 1], local: None });
        let mut sampling = Sampling::default();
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
