//! The table of targets.

use rand_pcg::Pcg32;

use crate::{documents, modules, mutate, seeds};

/// A reader, and all that takes what it accepts.
pub struct Target {
    /// Its name for `scripts/fuzz`, and its folder under `findings/`.
    pub name: &'static str,
    /// Panics if something does not hold, and says whether the input was accepted.
    pub check: fn(&[u8]) -> bool,
    /// Valid inputs, made from the fixtures.
    pub seeds: fn() -> anyhow::Result<Vec<Vec<u8>>>,
    /// Makes one change that is likely to get past the first checks.
    pub mutate: fn(&mut Vec<u8>, &mut Pcg32),
}

/// Every target.
pub static TARGETS: [Target; 6] = [
    Target { name: "spirv", check: modules::spirv, seeds: seeds::spirv, mutate: mutate::words },
    Target { name: "lower", check: modules::lower, seeds: seeds::lower, mutate: mutate::words },
    Target { name: "ptx", check: modules::ptx, seeds: seeds::ptx, mutate: mutate::lines },
    Target {
        name: "container",
        check: modules::container,
        seeds: seeds::containers,
        mutate: mutate::bytes,
    },
    Target { name: "map", check: documents::map, seeds: seeds::maps, mutate: mutate::json },
    Target {
        name: "profile",
        check: documents::profile,
        seeds: seeds::profiles,
        mutate: mutate::json,
    },
];
