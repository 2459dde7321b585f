//! How a caller learns what takes the time.

/// Is told what the recorder is busy with. `()` ignores it.
pub trait Progress: Send + Sync {
    /// The recorder is now `doing` something, until the next step. No application is running.
    fn step(&self, doing: &str) {
        let _ = doing;
    }

    /// Calls `work` once. The application is running meanwhile, and may be using the terminal.
    fn beside_application(&self, doing: &str, work: &mut dyn FnMut()) {
        let _ = doing;
        work();
    }
}

impl Progress for () {}
