//! The trials of `--verify`: launches of a kernel on copies of its memory.

use std::hash::{DefaultHasher, Hasher};

use nanoserde::{DeBin, SerBin};

use crate::{Counters, ModuleKey};

/// A kernel of a module with counters.
#[derive(Clone, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub struct KernelKey {
    pub module: ModuleKey,
    pub name: String,
}

/// The placement that the user chose, or the one that it is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum WhichPlacement {
    Chosen,
    Other,
}

/// A digest of what a launch left in the memory of one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub struct Digest {
    pub argument: u32,
    pub value: u64,
}

impl Digest {
    pub fn of(argument: u32, bytes: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(bytes);
        Self { argument, value: hasher.finish() }
    }
}

/// One trial of the original and one of each placement, all from the same inputs.
#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Round {
    pub original: Vec<Digest>,
    /// The placement that the user chose, and then the other, unless that does not run.
    pub counted: Vec<(Vec<Digest>, Counters)>,
}

/// What keeps a kernel from being verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Obstacle {
    OtherApi,
    CommandBuffer,
    Printf,
    Pipe,
    DeviceEnqueue,
    Variables,
    SharedMemory,
    PointerFromInteger,
    OpaqueArgument,
    UnusualImage,
    /// What the launch waits for did not finish.
    Waiting,
    /// The driver's error in copying the memory.
    NoCopy(i32),
    /// The driver's error in a trial.
    NoTrial(i32),
}

impl Obstacle {
    /// Whether a later launch of the kernel may be free of it.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::CommandBuffer | Self::Waiting | Self::NoCopy(_) | Self::NoTrial(_))
    }
}
