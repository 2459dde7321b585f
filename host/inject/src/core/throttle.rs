//! Makes a launch wait for earlier ones, but never for good: those may be waiting for the very
//! thread that is held.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::process::lock;

/// How long a launch waits while no earlier one finishes, unless there is reason to wait less.
pub const TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_micros(50);

/// Holds back launches.
#[derive(Default)]
pub struct Throttle {
    /// How many launches had finished when a wait was last given up.
    stalled_at: Mutex<Option<u64>>,
}

impl Throttle {
    /// Calls `collect` until it gives `None`, and says whether it did. Until then, that gives how
    /// many launches have finished so far. Once that number has stood still for `timeout`, nobody
    /// waits until it moves again.
    pub fn wait(&self, timeout: Duration, mut collect: impl FnMut() -> Option<u64>) -> bool {
        let (mut last, mut since) = (None, Instant::now());
        while let finished @ Some(_) = collect() {
            if finished != last {
                (last, since) = (finished, Instant::now());
            }
            let mut stalled_at = lock(&self.stalled_at);
            if *stalled_at == finished || since.elapsed() > timeout {
                *stalled_at = finished;
                return false;
            }
            drop(stalled_at);
            // A long wait is for a long kernel, which may need the processor.
            std::thread::sleep(POLL.max(since.elapsed() / 16));
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_stall_nobody_waits_until_a_launch_finishes() {
        let throttle = Throttle::default();
        assert!(!throttle.wait(Duration::ZERO, || Some(7)));
        assert!(!throttle.wait(Duration::MAX, || Some(7)));
        let mut answers = [8, 8, 9].into_iter();
        assert!(throttle.wait(Duration::MAX, || answers.next()));
    }
}
