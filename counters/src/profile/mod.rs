//! The profile: listings and their counts, complete in one file.

mod counts;

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use counts::{FunctionCounts, KernelProfile, Sharing};

use crate::document::{self, Check, Document, ensure};
use crate::{FileError, Listing, ModuleId, Placement, Table};

/// What ran. It can be reported with nothing beside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The names of the devices that it ran on, where they are known.
    #[serde(default)]
    pub devices: Vec<String>,
    /// The kernels that were launched and counted.
    pub kernels: Vec<KernelProfile>,
    /// The kernels that were launched and have no counts.
    pub skipped: Vec<Skipped>,
    /// The modules that the counts refer to.
    pub modules: Table<ModuleId, Module>,
}

/// A module that was instrumented.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Module {
    /// How its counters were placed.
    pub placement: Placement,
    /// The original.
    pub listing: Listing,
}

impl Module {
    /// A module of which only the listing is known.
    pub fn new(listing: Listing, placement: Placement) -> Self {
        Self { placement, listing }
    }
}

/// A kernel that ran without counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Its name.
    pub name: String,
    /// How often it was launched.
    pub launches: u64,
    /// Why it has no counts.
    pub reason: String,
    /// Its time on the device, if that was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_ns: Option<u64>,
}

impl Skipped {
    /// A kernel whose time is not known.
    pub fn new(name: &str, launches: u64, reason: &str) -> Self {
        Self { name: name.into(), launches, reason: reason.into(), time_ns: None }
    }
}

impl Profile {
    /// Opens a stored profile.
    pub fn from_json(bytes: &[u8]) -> Result<Self, FileError> {
        document::read(bytes)
    }

    /// Stores the profile.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        document::write(self, out)
    }

    /// Adds `other` to this profile. Kernels of one name in equal modules are summed.
    pub fn merge(&mut self, other: Self) {
        for device in other.devices {
            if !self.devices.contains(&device) {
                self.devices.push(device);
            }
        }
        let modules: Table<ModuleId, ModuleId> = (other.modules.into_iter())
            .map(|module| {
                let same = self.modules.entries().find(|(_, own)| own.listing == module.listing);
                same.map(|(id, _)| id).unwrap_or_else(|| self.modules.push(module))
            })
            .collect();
        let kernels = other.kernels.into_iter().map(|mut kernel| {
            kernel.module = modules[kernel.module];
            kernel
        });
        join(&mut self.kernels, kernels, |k| (k.module, k.name.clone()), KernelProfile::add);
        let key = |skipped: &Skipped| (skipped.name.clone(), skipped.reason.clone());
        join(&mut self.skipped, other.skipped, key, |own, more| {
            own.launches = own.launches.saturating_add(more.launches);
            own.time_ns = counts::add_times(own.time_ns, more.time_ns);
        });
    }
}

/// Appends each of `more` to `list`, or adds it to the entry that has its key.
fn join<T, Key: Eq + std::hash::Hash>(
    list: &mut Vec<T>,
    more: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> Key,
    add: impl Fn(&mut T, T),
) {
    let mut places: FxHashMap<Key, usize> = list.iter().map(&key).zip(0..).collect();
    for item in more {
        let place = *places.entry(key(&item)).or_insert(list.len());
        match list.get_mut(place) {
            Some(own) => add(own, item),
            None => list.push(item),
        }
    }
}

impl Document for Profile {
    const KIND: &'static str = "profile";
    const FORMAT: u32 = 1;
    const ORIGIN: &'static str =
        "`bbprof launch` and `bbprof decode` write a profile, with -o FILE";

    fn check(&self) -> Check {
        self.modules.iter().try_for_each(|module| module.listing.check())?;
        self.kernels.iter().try_for_each(|kernel| {
            ensure(self.modules.has(kernel.module), "a kernel has no module")?;
            kernel.check(&self.modules[kernel.module].listing)
        })
    }
}
