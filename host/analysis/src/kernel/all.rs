//! The figures of all kernels of a profile, at once or one at a time.

use std::cmp::Reverse;

use bbprof_counters::{KernelProfile, ModuleId, Profile};
use rustc_hash::FxHashSet;

use super::KernelFigures;
use super::hardware::Measured;
use crate::credit::is_runtime;
use crate::names::KernelNames;

/// The kernels of `profile`, hottest first, and then the offload runtime.
pub fn kernels(profile: &Profile) -> Vec<KernelFigures<'_>> {
    let all = Kernels::new(profile);
    all.ranked(|counts| all.figures(counts))
}

/// Works out the figures of a profile's kernels, for a reader that has no room for all of them.
pub struct Kernels<'a> {
    profile: &'a Profile,
    names: KernelNames<'a>,
    measured: Measured<'a>,
    /// The modules with functions that no one kernel is credited with.
    has_shared: FxHashSet<ModuleId>,
}

impl<'a> Kernels<'a> {
    /// Those of `profile`.
    pub fn new(profile: &'a Profile) -> Self {
        let shared = profile.kernels.iter().filter(|counts| counts.shared.is_some());
        let has_shared = shared.map(|counts| counts.module).collect();
        Self {
            profile,
            names: KernelNames::new(profile),
            measured: Measured::new(profile),
            has_shared,
        }
    }

    /// All that is known of one.
    pub fn figures(&self, counts: &'a KernelProfile) -> KernelFigures<'a> {
        let mut kernel = KernelFigures::new(self.profile, counts);
        kernel.name += self.names.suffix(kernel.variant());
        self.measured.add_to(&mut kernel);
        if !self.has_shared.contains(&counts.module) {
            kernel.add_idle_callees();
        }
        kernel
    }

    /// What [`kernels`] gives, without functions, lines, opcodes and accesses.
    pub fn totals(&self) -> Vec<KernelFigures<'a>> {
        self.ranked(|counts| {
            let (functions, lines, opcodes, inlined, accesses) = Default::default();
            KernelFigures { functions, lines, opcodes, inlined, accesses, ..self.figures(counts) }
        })
    }

    fn ranked(
        &self,
        figures: impl Fn(&'a KernelProfile) -> KernelFigures<'a>,
    ) -> Vec<KernelFigures<'a>> {
        let mut kernels = Vec::from_iter(self.profile.kernels.iter().map(figures));
        kernels.sort_by_key(|kernel| {
            (is_runtime(kernel.counts), Reverse(kernel.work.instructions), &kernel.counts.name)
        });
        kernels
    }
}
