//! Keeps the code that never ran out of the way in a stored profile.
//!
//! Applications launch a few of a module's kernels, and coverage needs the rest. So the whole code
//! is stored compressed, beside a plain listing of what ran for programs that read the file.

mod compress;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub(super) use compress::{Packed, UnpackError};

use crate::document::{self, UnknownFields};
use crate::{Function, FunctionId, Id, Kernel, KernelId, Listing, Location, LocationId, Table};

/// With fewer instructions that never ran, a listing is left plain.
const WORTH_PACKING: usize = 1000;

/// The parts of a listing that grow with its code.
#[derive(Serialize, Deserialize)]
struct Code<'a> {
    kernels: Cow<'a, Table<KernelId, Kernel>>,
    functions: Cow<'a, Table<FunctionId, Function>>,
    locations: Cow<'a, Table<LocationId, Location>>,
}

/// The listing of what was `entered` and all the code packed, unless that would save little.
pub(super) fn pack(listing: &Listing, entered: &BTreeSet<FunctionId>) -> Option<(Listing, Packed)> {
    let instructions = |was_entered: bool| -> usize {
        let own = listing.functions.entries().filter(|(id, _)| entered.contains(id) == was_entered);
        own.flat_map(|(_, function)| function.blocks.iter()).map(|b| b.instructions.len()).sum()
    };
    if instructions(false) < instructions(true).max(WORTH_PACKING) || listing.check().is_err() {
        return None;
    }
    let code = Code {
        kernels: Cow::Borrowed(&listing.kernels),
        functions: Cow::Borrowed(&listing.functions),
        locations: Cow::Borrowed(&listing.locations),
    };
    Some((narrowed(listing, entered), Packed::new(&serde_json::to_vec(&code).ok()?)))
}

/// Makes `listing` whole again, and returns what was packed that this release does not know.
pub(super) fn unpack(listing: &mut Listing, packed: &Packed) -> Result<UnknownFields, UnpackError> {
    let (code, unknown) = document::parse::<Code>(&packed.json()?)?;
    listing.kernels = code.kernels.into_owned();
    listing.functions = code.functions.into_owned();
    listing.locations = code.locations.into_owned();
    Ok(unknown)
}

/// Counts and calls name functions by position, so one that was not entered keeps its place and
/// its name.
fn narrowed(listing: &Listing, entered: &BTreeSet<FunctionId>) -> Listing {
    let narrow = |(id, function): (FunctionId, &Function)| match entered.contains(&id) {
        true => function.clone(),
        false => Function {
            name: function.name.clone(),
            uncounted: function.uncounted.clone(),
            ..Function::default()
        },
    };
    let mut functions: Table<_, _> = listing.functions.entries().map(narrow).collect();
    let locations = keep_own_locations(&mut functions, &listing.locations);
    Listing {
        ir: listing.ir,
        unoptimised: listing.unoptimised,
        kernels: listing
            .kernels
            .iter()
            .filter(|k| entered.contains(&k.function))
            .cloned()
            .collect(),
        functions,
        operations: listing.operations.clone(),
        files: listing.files.clone(),
        checksums: listing.checksums.clone(),
        locations,
    }
}

/// Those of `all` that `functions` refer to, which are given their new ids.
fn keep_own_locations(
    functions: &mut [Function],
    all: &Table<LocationId, Location>,
) -> Table<LocationId, Location> {
    let blocks = functions.iter_mut().flat_map(|function| function.blocks.iter_mut());
    let instructions = blocks.flat_map(|block| &mut block.instructions);
    let mut uses: Vec<_> = instructions.filter_map(|one| one.location.as_mut()).collect();
    let mut kept = BTreeSet::new();
    for id in &uses {
        let mut next = Some(**id);
        while let Some(id) = next.filter(|&id| kept.insert(id)) {
            next = all[id].inlined_at;
        }
    }
    let new: BTreeMap<_, _> = kept.iter().copied().zip((0..).map(LocationId::new)).collect();
    uses.iter_mut().for_each(|id| **id = new[*id]);
    let renumber =
        |id| Location { inlined_at: all[id].inlined_at.map(|at| new[&at]), ..all[id].clone() };
    kept.into_iter().map(renumber).collect()
}
