//! Has a kernel compared with a successor of another name.

use std::str::FromStr;

use bbprof_counters::Profile;

use crate::Error;
use crate::names::{Variant, brief, clipped, demangle};
use crate::select::{Chosen, keep};

/// A kernel and its successor, written `OLD=NEW`. Each is named as for [`select`](crate::select).
#[derive(Clone, Debug)]
pub struct Renaming([String; 2]);

impl FromStr for Renaming {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // The name of a variant has an `=` of its own, in brackets.
        let is_outside = |&(at, _): &(usize, _)| text[..at].rfind('[') <= text[..at].rfind(']');
        let names = text
            .match_indices('=')
            .find(is_outside)
            .map(|(at, _)| (&text[..at], &text[at + 1..]))
            .filter(|(old, new)| !old.is_empty() && !new.is_empty());
        names.map(|(old, new)| Self([old.into(), new.into()])).ok_or(Error::Renaming)
    }
}

/// Gives each kernel of `old` and its successor in `new` one name, so that they are compared. If
/// the two profiles are the same, no other kernel is kept.
pub fn pair(old: &mut Profile, new: &mut Profile, renamings: &[Renaming]) -> Result<(), Error> {
    let is_one_profile = old == new && !renamings.is_empty();
    let mut pairs = Vec::new();
    for Renaming([before, after]) in renamings {
        let symbols = [Chosen::new(old, before)?, Chosen::new(new, after)?];
        let shown = |side: &Chosen| {
            side.symbols.first().map(|one| clipped(&brief(&(demangle(one) + &side.suffix)), 38))
        };
        pairs.push((
            symbols.each_ref().map(|side| shown(side).unwrap_or_default()).join(" → "),
            symbols,
        ));
    }
    for (at, profile) in [old, new].into_iter().enumerate() {
        // One kernel may be compared with several.
        let mut renamed = Vec::new();
        for (label, symbols) in &pairs {
            let mut one = Profile::default();
            let is_own =
                |name: &str, configuration: &[String]| symbols[at].has((name, configuration));
            one.kernels.extend(
                profile.kernels.iter().filter(|one| is_own(&one.name, &one.configuration)).cloned(),
            );
            one.skipped.extend(
                profile.skipped.iter().filter(|one| is_own(&one.name, &one.configuration)).cloned(),
            );
            one.times.extend(
                profile.times.iter().filter(|one| is_own(&one.kernel, &one.configuration)).cloned(),
            );
            renamed.push((label, one));
        }
        let is_paired =
            |variant: Variant| pairs.iter().flat_map(|pair| &pair.1).any(|side| side.has(variant));
        keep(profile, |variant| !is_one_profile && !is_paired(variant));
        for (label, mut one) in renamed {
            let counted = one.kernels.iter_mut().map(|one| &mut one.name);
            let names = counted.chain(one.skipped.iter_mut().map(|one| &mut one.name));
            names
                .chain(one.times.iter_mut().map(|one| &mut one.kernel))
                .for_each(|name| name.clone_from(label));
            profile.kernels.extend(one.kernels);
            profile.skipped.extend(one.skipped);
            profile.times.extend(one.times);
        }
    }
    Ok(())
}
