//! How many groups of a kernel fit on a multiprocessor, by the rules of NVIDIA's occupancy calculator.

use bbprof_counters::{Resources, Size};
use bbprof_text::units::share;

const WARP: u64 = 32;
/// A warp gets its registers in multiples of this, from one quarter of the register file.
const REGISTER_GRANULE: u64 = 256;
const LOCAL_GRANULE: u64 = 128;

/// What keeps more groups off a multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// No more whole groups of that size fit.
    GroupSize,
    /// It holds only so many groups, however small.
    Groups,
    /// Its registers.
    Registers,
    /// Its local memory.
    LocalMemory,
}

impl Limit {
    /// As JSON spells it.
    pub fn code(self) -> &'static str {
        match self {
            Self::GroupSize => "group-size",
            Self::Groups => "groups",
            Self::Registers => "registers",
            Self::LocalMemory => "local-memory",
        }
    }

    /// As a sentence does.
    pub fn words(self) -> &'static str {
        match self {
            Self::GroupSize => "the size of its groups",
            Self::Groups => "the number of groups",
            Self::Registers => "registers",
            Self::LocalMemory => "local memory",
        }
    }
}

/// The theoretical occupancy of one launch size.
#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    /// The share of a multiprocessor's warps that it can have.
    pub share: f64,
    /// Unless that is all of them.
    pub limit: Option<Limit>,
    /// How often its groups fill the device.
    pub waves: f64,
}

/// The groups of a launch, and the work-items of each, if those are known.
pub(crate) fn groups_of(size: Size) -> Option<[u64; 2]> {
    let local = size.local.filter(|local| !local.contains(&0) && !size.global.contains(&0))?;
    let groups = [0, 1, 2].map(|axis| size.global[axis].div_ceil(local[axis]));
    Some([groups, local].map(|sizes| sizes.into_iter().fold(1, u64::saturating_mul)))
}

impl Occupancy {
    /// Unless the driver tells too little.
    pub fn new(resources: &Resources, size: Size) -> Option<Self> {
        let (capacity, [groups, items]) = (resources.capacity?, groups_of(size)?);
        let (warps, most_warps) = (items.div_ceil(WARP), u64::from(capacity.work_items) / WARP);
        let registers =
            (u64::from(resources.registers?.max(1)) * WARP).next_multiple_of(REGISTER_GRANULE);
        let bytes = resources
            .local_bytes
            .saturating_add(capacity.reserved_bytes.into())
            .div_ceil(LOCAL_GRANULE);
        let fitting = [
            (most_warps / warps, Limit::GroupSize),
            (capacity.groups.into(), Limit::Groups),
            (u64::from(capacity.registers) / 4 / registers * 4 / warps, Limit::Registers),
            (
                (u64::from(capacity.local_bytes) / LOCAL_GRANULE)
                    .checked_div(bytes)
                    .unwrap_or(u64::MAX),
                Limit::LocalMemory,
            ),
        ];
        let (resident, limit) =
            fitting.into_iter().min_by_key(|&(groups, _)| groups).filter(|one| one.0 > 0)?;
        Some(Self {
            share: share(resident * warps, most_warps),
            limit: (resident * warps < most_warps).then_some(limit),
            waves: share(groups, u128::from(resident) * u128::from(resources.multiprocessors)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use bbprof_counters::Capacity;

    /// On a multiprocessor of compute capability 9.0.
    fn resident_warps(items: u64, registers: u32, local_bytes: u64) -> (f64, Option<Limit>) {
        let (mut resources, mut own) = (Resources::default(), Capacity::default());
        [own.work_items, own.groups, own.registers, own.local_bytes, own.reserved_bytes] =
            [2048, 32, 65536, 228 << 10, 1024];
        (resources.registers, resources.local_bytes, resources.capacity) =
            (Some(registers), local_bytes, Some(own));
        let found = Occupancy::new(
            &resources,
            Size { global: [items, 1, 1], local: Some([items, 1, 1]), launches: 1 },
        );
        found.map(|found| (found.share * 64.0, found.limit)).unwrap()
    }

    #[test]
    fn the_scarcest_resource_limits() {
        assert_eq!(resident_warps(256, 32, 0), (64.0, None));
        assert_eq!(resident_warps(256, 33, 0), (48.0, Some(Limit::Registers)));
        assert_eq!(resident_warps(96, 168, 0), (12.0, Some(Limit::Registers)));
        assert_eq!(resident_warps(32, 16, 0), (32.0, Some(Limit::Groups)));
        assert_eq!(resident_warps(768, 16, 0), (48.0, Some(Limit::GroupSize)));
        assert_eq!(resident_warps(128, 16, 57 << 10), (12.0, Some(Limit::LocalMemory)));
    }
}
