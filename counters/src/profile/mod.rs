//! The profile: listings and their counts, complete in one file.

mod counts;
mod launches;
mod module;
mod regions;
mod skipped;

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use counts::{FunctionCounts, KernelProfile, Sharing};
pub use launches::{Launch, Size, Transfers};
pub use module::{Build, Module, read_source};
pub use regions::{Region, SourceLine, Standard};
pub use skipped::{SkipCode, Skipped};

use crate::document::{self, Check, Document, ensure};
use crate::{FileError, ModuleId, Table, limits};

/// What ran. It can be reported with nothing beside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The application and its arguments, if one was profiled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Why launches may be missing from the profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial: Option<String>,
    /// What else a reader should know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The names of the devices that it ran on, where they are known.
    #[serde(default)]
    pub devices: Vec<String>,
    /// The kernels that were launched and counted.
    pub kernels: Vec<KernelProfile>,
    /// The kernels that were launched and have no counts.
    pub skipped: Vec<Skipped>,
    /// The OpenMP or OpenACC regions that ran, on a device or on the host.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub regions: Vec<Region>,
    /// The bytes copied between the host and devices.
    #[serde(default, skip_serializing_if = "Transfers::is_empty")]
    pub transfers: Transfers,
    /// Single launches, in no particular order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Launch>,
    /// How many launches the timeline had no room for. All totals include them.
    #[serde(default)]
    pub timeline_dropped: u64,
    /// The modules that the counts refer to.
    pub modules: Table<ModuleId, Module>,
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
        if self.command.is_empty() {
            self.command = other.command;
        }
        self.partial = self.partial.take().or(other.partial);
        add_new(&mut self.notes, other.notes);
        add_new(&mut self.devices, other.devices);
        self.transfers.add(other.transfers);
        join(&mut self.regions, other.regions, |region| region.name.clone(), Region::add);
        let modules: Table<ModuleId, ModuleId> =
            other.modules.into_iter().map(|module| self.add_module(module)).collect();
        let renumber = |mut kernel: KernelProfile| {
            kernel.module = modules[kernel.module];
            kernel
        };
        self.timeline.extend(other.timeline.into_iter().map(|mut launch| {
            launch.counts = launch.counts.map(renumber);
            launch
        }));
        self.timeline_dropped = self.timeline_dropped.saturating_add(other.timeline_dropped);
        let kernels = other.kernels.into_iter().map(renumber);
        join(&mut self.kernels, kernels, |k| (k.module, k.name.clone()), KernelProfile::add);
        join(&mut self.skipped, other.skipped, Skipped::key, Skipped::add);
    }

    fn add_module(&mut self, module: Module) -> ModuleId {
        let Some(id) = self.modules.ids().find(|&id| self.modules[id].listing == module.listing)
        else {
            return self.modules.push(module);
        };
        self.modules[id].add(module);
        id
    }

    /// Copies into the profile the source files that its modules name and that it lacks, up to
    /// [`limits::PROFILE_SOURCE_BYTES`]. Call it on the machine that ran them, before storing it.
    pub fn read_sources(&mut self) {
        let mut room = limits::PROFILE_SOURCE_BYTES;
        self.modules.iter_mut().for_each(|module| module.read_sources(&mut room));
    }
}

/// Appends those of `more` that `list` lacks.
fn add_new(list: &mut Vec<String>, more: Vec<String>) {
    join(list, more, String::clone, |_, _| ());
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
        "`bbprof run`, `launch` and `decode` write a profile, with -o FILE";

    fn check(&self) -> Check {
        self.modules.iter().try_for_each(|module| module.listing.check())?;
        let single = self.timeline.iter().filter_map(|launch| launch.counts.as_ref());
        self.kernels.iter().chain(single).try_for_each(|kernel| {
            ensure(self.modules.has(kernel.module), "a kernel has no module")?;
            kernel.check(&self.modules[kernel.module].listing)
        })
    }
}
