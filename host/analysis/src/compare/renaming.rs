//! Has a kernel compared with a successor of another name.

use std::collections::BTreeSet;
use std::str::FromStr;

use bbprof_counters::Profile;

use crate::Error;
use crate::names::{brief, clipped, demangle};
use crate::select::{keep, symbols_named};

/// A kernel and its successor, written `OLD=NEW`. Each is named as for [`select`](crate::select).
#[derive(Clone, Debug)]
pub struct Renaming([String; 2]);

impl FromStr for Renaming {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let names = text.split_once('=').filter(|(old, new)| !old.is_empty() && !new.is_empty());
        names.map(|(old, new)| Self([old.into(), new.into()])).ok_or(Error::Renaming)
    }
}

/// Gives each kernel of `old` and its successor in `new` one name, so that they are compared. If
/// the two profiles are the same, no other kernel is kept.
pub fn pair(old: &mut Profile, new: &mut Profile, renamings: &[Renaming]) -> Result<(), Error> {
    let is_one_profile = old == new && !renamings.is_empty();
    let mut pairs = Vec::new();
    for Renaming([before, after]) in renamings {
        let symbols = [symbols_named(old, before)?, symbols_named(new, after)?];
        let shown =
            |side: &BTreeSet<String>| side.first().map(|one| clipped(&brief(&demangle(one)), 38));
        pairs.push((
            symbols.each_ref().map(|side| shown(side).unwrap_or_default()).join(" → "),
            symbols,
        ));
    }
    for (at, profile) in [old, new].into_iter().enumerate() {
        // One kernel may be compared with several.
        let mut renamed = Profile::default();
        for (label, symbols) in &pairs {
            let counted = profile.kernels.iter().filter(|one| symbols[at].contains(&one.name));
            let skipped = profile.skipped.iter().filter(|one| symbols[at].contains(&one.name));
            let (mut counted, mut skipped) =
                (Vec::from_iter(counted.cloned()), Vec::from_iter(skipped.cloned()));
            counted.iter_mut().for_each(|one| one.name.clone_from(label));
            skipped.iter_mut().for_each(|one| one.name.clone_from(label));
            renamed.kernels.extend(counted);
            renamed.skipped.extend(skipped);
        }
        let is_paired = |symbol: &String| {
            pairs.iter().flat_map(|pair| &pair.1).any(|side| side.contains(symbol))
        };
        keep(profile, |symbol| !is_one_profile && !is_paired(symbol));
        profile.kernels.extend(renamed.kernels);
        profile.skipped.extend(renamed.skipped);
    }
    Ok(())
}
