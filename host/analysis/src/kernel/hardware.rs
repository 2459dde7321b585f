//! What a kernel makes of its device: its footprint, its occupancy and its roofline.

use bbprof_counters::{Class, Ir, KernelTimes, Profile, Resources, Size, Space};
use bbprof_text::units::share;
use rustc_hash::FxHashMap;

use super::KernelFigures;
use crate::names::Variant;
use crate::occupancy::Occupancy;
use crate::roofline::Roofline;

pub(super) fn busiest(sizes: impl Iterator<Item = Size>) -> Option<Size> {
    sizes.max_by_key(|size| size.global.into_iter().fold(size.launches, u64::saturating_mul))
}

/// What a profile says of its kernels beside their counts.
pub(super) struct Measured<'a> {
    resources: FxHashMap<Variant<'a>, &'a Resources>,
    /// Also by whether they were taken with counters.
    times: FxHashMap<(Variant<'a>, bool), &'a KernelTimes>,
}

impl<'a> Measured<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let resources =
            profile.resources.iter().map(|one| ((&*one.kernel, &*one.configuration), one));
        let times = profile.times.iter();
        let times =
            times.map(|one| (((&*one.kernel, &*one.configuration), one.with_counters), one));
        Self { resources: resources.collect(), times: times.collect() }
    }

    pub(super) fn add_to(&self, kernel: &mut KernelFigures<'a>) {
        let [original, counted] =
            [false, true].map(|with_counters| self.times.get(&(kernel.variant(), with_counters)));
        kernel.resources = self.resources.get(&kernel.variant()).copied();
        // Where both kinds are, those without counters are of other launches.
        let is_of_all =
            original.filter(|own| counted.is_none() && own.launches() == kernel.counts.launches);
        kernel.original_ns = is_of_all.map(|own| own.total_ns());
        // Only its times have the sizes of a kernel in a graph.
        let timed = original.or(counted).into_iter().flat_map(|own| &own.sizes);
        kernel.size = kernel.size.or(busiest(timed.map(|own| Size {
            global: own.global,
            local: own.local,
            launches: own.launches(),
        })));
    }
}

impl KernelFigures<'_> {
    /// The distinct global bytes of each launch, summed, if they were recorded.
    pub fn footprint(&self) -> Option<u64> {
        self.counts
            .traced
            .filter(|_| self.counts.shared.is_none())
            .map(|traced| traced.footprint_bytes)
    }

    /// The global bytes that it requested for each distinct one.
    pub fn reuse(&self) -> Option<f64> {
        let is_known = self.unrecorded.is_empty() && !self.work.global_is_incomplete();
        self.footprint()
            .filter(|&bytes| bytes > 0 && is_known)
            .map(|bytes| share(self.work.space(Space::Global).bytes(), bytes))
    }

    /// Flops for each distinct global byte.
    pub fn distinct_intensity(&self) -> Option<f64> {
        let is_known = self.unrecorded.is_empty() && self.work.unsized_products == 0;
        self.footprint()
            .filter(|&bytes| bytes > 0 && is_known)
            .map(|bytes| share(self.work.all_flops(), bytes))
    }

    /// That of its original, at its busiest size.
    pub fn occupancy(&self) -> Option<Occupancy> {
        Occupancy::new(self.resources?, self.size?)
    }

    /// The private bytes of a work-item that the compiler added, if they can be told from its own.
    pub fn spill_bytes(&self) -> Option<u64> {
        let resources = self.resources.filter(|resources| resources.registers.is_some())?;
        let mut code = self
            .functions
            .iter()
            .flat_map(|body| body.function.blocks.iter())
            .flat_map(|block| &block.instructions);
        let needs_stack = code.any(|instruction| {
            let operation = &self.listing.operations[instruction.operation];
            operation.class == Class::Call && self.listing.ir == Ir::Ptx
                || operation.accesses.iter().any(|access| access.space == Space::Private)
        });
        (!needs_stack || resources.private_bytes == 0).then_some(resources.private_bytes)
    }

    /// If the time of its original and its device's peaks are known.
    pub fn roofline(&self) -> Option<Roofline> {
        let footprint = (self.footprint(), self.unrecorded.is_empty());
        Roofline::new(
            &self.work,
            footprint,
            self.original_ns.filter(|_| self.counts.uncounted.is_empty())?,
            self.peaks?,
        )
    }
}
