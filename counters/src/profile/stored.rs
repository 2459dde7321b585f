//! The form that a profile and its modules have in a file.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::packed::{self, Packed};
use super::{
    Attribution, Build, KernelProfile, KernelTimes, Launch, Module, Peaks, Profile, RangeSpan,
    Region, Resources, Skipped, Transfers, Trials,
};
use crate::{FileId, FunctionId, Listing, ModuleId, Placement};

/// When the code that never ran is compressed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    Never,
    WhereItPays,
}

/// The fields of [`Profile`], whose modules are stored with a view to its counts.
#[derive(Serialize)]
pub(super) struct StoredProfile<'a> {
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    command: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    partial: &'a Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
    devices: &'a [String],
    kernels: &'a [KernelProfile],
    skipped: &'a [Skipped],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    regions: &'a [Region],
    #[serde(skip_serializing_if = "Transfers::is_empty")]
    transfers: &'a Transfers,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    timeline: &'a [Launch],
    timeline_dropped: &'a u64,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    times: &'a [KernelTimes],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    trials: &'a [Trials],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    attributions: &'a [Attribution],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    range_spans: &'a [RangeSpan],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    resources: &'a [Resources],
    #[serde(skip_serializing_if = "Option::is_none")]
    peaks: &'a Option<Peaks>,
    modules: Vec<StoredModule<'a>>,
}

impl<'a> StoredProfile<'a> {
    pub(super) fn new(profile: &'a Profile, packing: Packing) -> Self {
        // With no `..`, a new field cannot be left out of the file by mistake.
        let Profile {
            command,
            partial,
            notes,
            devices,
            kernels,
            skipped,
            regions,
            transfers,
            timeline,
            timeline_dropped,
            times,
            trials,
            attributions,
            range_spans,
            resources,
            peaks,
            modules,
            unknown: _,
        } = profile;
        let mut entered = BTreeMap::<ModuleId, BTreeSet<FunctionId>>::new();
        for kernel in profile.all_counts() {
            let counted = kernel.functions.iter().map(|counts| &counts.function);
            entered.entry(kernel.module).or_default().extend(counted.chain(&kernel.uncounted));
        }
        let store = |(id, module): (ModuleId, &'a Module)| {
            let mut stored = StoredModule::new(module);
            if packing == Packing::WhereItPays
                && let Some((listing, packed)) =
                    packed::pack(&module.listing, entered.entry(id).or_default())
            {
                (stored.listing, stored.packed) = (Cow::Owned(listing), Some(packed));
            }
            stored
        };
        let modules = modules.entries().map(store).collect();
        Self {
            command,
            partial,
            notes,
            devices,
            kernels,
            skipped,
            regions,
            transfers,
            timeline,
            timeline_dropped,
            times,
            trials,
            attributions,
            range_spans,
            resources,
            peaks,
            modules,
        }
    }
}

impl Serialize for Profile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredProfile::new(self, Packing::Never).serialize(serializer)
    }
}

/// A module that was instrumented.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
struct StoredModule<'a> {
    /// How its counters were placed.
    placement: Placement,
    /// How it was compiled, if bbprof saw that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    build: Cow<'a, Option<Build>>,
    /// What a reader of its counts should know.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    notes: Cow<'a, [String]>,
    /// The original. Beside `packed`, it has only the kernels, blocks and locations of the
    /// functions that were entered.
    listing: Cow<'a, Listing>,
    /// All of its code, if much of that never ran. From format 2 on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    packed: Option<Packed>,
    /// The text of the listing's files, as it was when the profile was taken.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    sources: Cow<'a, BTreeMap<FileId, String>>,
}

impl<'a> StoredModule<'a> {
    fn new(module: &'a Module) -> Self {
        let Module { placement, build, notes, listing, sources, unknown: _ } = module;
        Self {
            placement: *placement,
            build: Cow::Borrowed(build),
            notes: Cow::Borrowed(notes),
            listing: Cow::Borrowed(listing),
            packed: None,
            sources: Cow::Borrowed(sources),
        }
    }
}

impl Serialize for Module {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredModule::new(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Module {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredModule { placement, build, notes, listing, packed, sources } =
            StoredModule::deserialize(deserializer)?;
        let mut listing = listing.into_owned();
        let unknown = packed.map(|packed| packed::unpack(&mut listing, &packed));
        Ok(Self {
            placement,
            build: build.into_owned(),
            notes: notes.into_owned(),
            listing,
            sources: sources.into_owned(),
            unknown: unknown.transpose().map_err(de::Error::custom)?.unwrap_or_default(),
        })
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Module {
    fn schema_name() -> Cow<'static, str> {
        "Module".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        StoredModule::json_schema(generator)
    }
}
