//! The profile: listings and their counts, complete in one file.

mod accesses;
mod callers;
mod counts;
mod hardware;
mod join;
mod launches;
mod module;
mod packed;
mod regions;
mod sizes;
mod skipped;
mod stored;
mod times;

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde::Deserialize;

pub use accesses::{AccessCounts, Pattern, Traced};
pub use callers::{Attribution, RangeSpan, StackFrame};
pub use counts::{FunctionCounts, KernelProfile, Sharing};
pub use hardware::{Capacity, Peaks, Resources};
pub use launches::{Launch, Transfers};
pub use module::{Build, Module, read_source};
pub use regions::{Region, SourceLine, Standard};
pub use sizes::Size;
pub use skipped::{SkipCode, Skipped};
pub use times::{KernelTimes, SizeTimes, TimeSource, Trials};

use crate::document::{self, Check, Document, UnknownFields, ensure};
use crate::{FileError, ModuleId, Table, limits};
use join::{add_new, join};
use stored::{Packing, StoredProfile};

/// What ran. It can be reported with nothing beside it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Profile {
    /// The application and its arguments, if one was profiled.
    #[serde(default)]
    pub command: Vec<String>,
    /// Why launches may be missing from the profile.
    #[serde(default)]
    pub partial: Option<String>,
    /// What else a reader should know.
    #[serde(default)]
    pub notes: Vec<String>,
    /// The names of the devices that it ran on, where they are known.
    #[serde(default)]
    pub devices: Vec<String>,
    /// The kernels that were launched and counted.
    pub kernels: Vec<KernelProfile>,
    /// The kernels that were launched and have no counts.
    pub skipped: Vec<Skipped>,
    /// The OpenMP or OpenACC regions that ran, on a device or on the host.
    #[serde(default)]
    pub regions: Vec<Region>,
    /// The bytes copied between the host and devices.
    #[serde(default)]
    pub transfers: Transfers,
    /// Single launches, in no particular order.
    #[serde(default)]
    pub timeline: Vec<Launch>,
    /// How many launches the timeline had no room for. All totals include them.
    #[serde(default)]
    pub timeline_dropped: u64,
    /// The times of all kernels, counted or not. They may be of a second run, without counters.
    #[serde(default)]
    pub times: Vec<KernelTimes>,
    /// The launches that autotuners made to choose a kernel.
    #[serde(default)]
    pub trials: Vec<Trials>,
    /// Launches by range and by stack.
    #[serde(default)]
    pub attributions: Vec<Attribution>,
    /// Single ranges, as many as a timeline has room for.
    #[serde(default)]
    pub range_spans: Vec<RangeSpan>,
    /// What the original of each kernel takes of its device, counted or not.
    #[serde(default)]
    pub resources: Vec<Resources>,
    /// Those of the one device that all kernels ran on, if they were measured.
    #[serde(default)]
    pub peaks: Option<Peaks>,
    /// The modules that the counts refer to.
    pub modules: Table<ModuleId, Module>,
    #[serde(skip)]
    unknown: UnknownFields,
}

impl Profile {
    /// Opens a stored profile.
    pub fn from_json(bytes: &[u8]) -> Result<Self, FileError> {
        document::read(bytes)
    }

    /// Stores the profile, with the code that never ran compressed where there is much of it.
    ///
    /// It fails before writing anything if there are [`unknown_fields`](Self::unknown_fields).
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        document::write(self, &StoredProfile::new(self, Packing::WhereItPays), out)
    }

    /// Like [`write_json`](Self::write_json), with every listing whole and plain.
    pub fn write_unpacked_json(&self, out: impl Write) -> io::Result<()> {
        document::write(self, self, out)
    }

    /// Fields of the files behind this profile that only a newer release knows, as paths such as
    /// `kernels[].stage`. Of many, only the first few are named.
    pub fn unknown_fields(&self) -> Vec<String> {
        self.unknown().0.into_iter().collect()
    }

    /// The JSON Schema of the stored form.
    #[cfg(feature = "schema")]
    pub fn schema() -> schemars::Schema {
        document::schema::<Self>()
    }

    /// Adds `other` to this profile. Kernels of one name in equal modules are summed.
    pub fn merge(&mut self, other: Self) {
        self.unknown.extend(other.unknown().0);
        if self.command.is_empty() {
            self.command = other.command;
        }
        self.partial = self.partial.take().or(other.partial);
        add_new(&mut self.notes, other.notes);
        add_new(&mut self.devices, other.devices);
        self.peaks = self.peaks.or(other.peaks).filter(|_| self.devices.len() == 1);
        join(&mut self.resources, other.resources, Resources::key, Resources::add);
        self.transfers.add(other.transfers);
        join(&mut self.regions, other.regions, |region| region.name.clone(), Region::add);
        let modules = self.add_modules(other.modules);
        let renumber = |mut kernel: KernelProfile| {
            kernel.module = modules[kernel.module];
            kernel
        };
        self.timeline.extend(other.timeline.into_iter().map(|mut launch| {
            launch.counts = launch.counts.map(renumber);
            launch
        }));
        self.timeline_dropped = self.timeline_dropped.saturating_add(other.timeline_dropped);
        let attributions = other.attributions.into_iter().map(|mut attribution| {
            attribution.counts = attribution.counts.map(renumber);
            attribution
        });
        join(&mut self.attributions, attributions, Attribution::key, Attribution::add);
        self.range_spans.extend(other.range_spans);
        join(&mut self.times, other.times, KernelTimes::key, KernelTimes::add);
        let add = |own: &mut Trials, more: Trials| {
            own.launches = own.launches.saturating_add(more.launches)
        };
        join(&mut self.trials, other.trials, |one| one.kernel.clone(), add);
        let kernels = other.kernels.into_iter().map(renumber);
        join(
            &mut self.kernels,
            kernels,
            |k| (k.module, k.name.clone(), k.configuration.clone()),
            KernelProfile::add,
        );
        join(&mut self.skipped, other.skipped, Skipped::key, Skipped::add);
    }

    /// The totals, and the counts of their parts.
    fn all_counts(&self) -> impl Iterator<Item = &KernelProfile> {
        let single = self.timeline.iter().flat_map(|launch| &launch.counts);
        self.kernels
            .iter()
            .chain(single)
            .chain(self.attributions.iter().flat_map(|one| &one.counts))
    }

    /// Gives the new id of each.
    fn add_modules(&mut self, more: Table<ModuleId, Module>) -> Table<ModuleId, ModuleId> {
        // One listing is compared with many sooner than those are hashed.
        let is_single = more.len() <= 1;
        let digest = |module: &Module| if is_single { 0 } else { module.listing.digest() };
        let mut known = FxHashMap::<u64, Vec<ModuleId>>::default();
        for (id, module) in self.modules.entries() {
            known.entry(digest(module)).or_default().push(id);
        }
        let add = |module: Module| {
            let alike = known.entry(digest(&module)).or_default();
            match alike.iter().find(|&&id| self.modules[id].listing == module.listing) {
                Some(&id) => {
                    self.modules[id].add(module);
                    id
                }
                None => {
                    alike.push(self.modules.push(module));
                    alike[alike.len() - 1]
                }
            }
        };
        more.into_iter().map(add).collect()
    }

    /// Copies into the profile the source files that its modules name and that it lacks, up to
    /// [`limits::PROFILE_SOURCE_BYTES`]. Call it on the machine that ran them, before storing it.
    pub fn read_sources(&mut self) {
        let mut room = limits::PROFILE_SOURCE_BYTES;
        self.modules.iter_mut().for_each(|module| module.read_sources(&mut room));
    }
}

/// Merges profiles in their order. It pairs sums of equal numbers of them, so that none is gone
/// through more than a logarithmic number of times.
impl std::iter::Sum for Profile {
    fn sum<I: Iterator<Item = Self>>(profiles: I) -> Self {
        let mut sums: Vec<(u32, Self)> = Vec::new();
        for mut profile in profiles {
            let mut level = 0;
            while let Some((_, mut earlier)) = sums.pop_if(|(own, _)| *own == level) {
                earlier.merge(profile);
                (profile, level) = (earlier, level + 1);
            }
            sums.push((level, profile));
        }
        let mut all = Self::default();
        sums.into_iter().for_each(|(_, sum)| all.merge(sum));
        all
    }
}

impl Document for Profile {
    const KIND: &'static str = "profile";
    const FORMAT: u32 = 2;
    const ORIGIN: &'static str =
        "`bbprof run`, `launch` and `decode` write a profile, with -o FILE";

    fn check(&self) -> Check {
        self.modules.iter().try_for_each(|module| module.listing.check())?;
        self.all_counts().try_for_each(|kernel| {
            ensure(self.modules.has(kernel.module), "a kernel has no module")?;
            kernel.check(&self.modules[kernel.module].listing)
        })
    }

    fn unknown(&self) -> UnknownFields {
        let mut all = self.unknown.clone();
        let packed = self.modules.iter().flat_map(|module| &module.unknown.0);
        all.extend(packed.map(|field| format!("modules[].listing.{field}")));
        all
    }

    fn set_unknown(&mut self, fields: UnknownFields) {
        self.unknown = fields;
    }
}
