//! Names that tell kernels of one symbol apart.

use std::collections::{BTreeMap, BTreeSet};

use bbprof_counters::Profile;

use super::demangle;

/// A kernel's symbol and its configuration.
pub type Variant<'a> = (&'a str, &'a [String]);

/// What each kernel of a profile is called.
pub struct KernelNames<'a>(BTreeMap<Variant<'a>, String>);

/// The kernels that were launched, with repeats.
pub(crate) fn launched(profile: &Profile) -> impl Iterator<Item = Variant<'_>> {
    let counted = profile.kernels.iter().map(|one| (&*one.name, &*one.configuration));
    let skipped = profile.skipped.iter().map(|one| (&*one.name, &*one.configuration));
    counted
        .chain(skipped)
        .chain(profile.times.iter().map(|one| (&*one.kernel, &*one.configuration)))
}

fn key_of(item: &str) -> &str {
    item.split_once('=').map_or(item, |(key, _)| key)
}

impl<'a> KernelNames<'a> {
    /// For the kernels of `profile`.
    pub fn new(profile: &'a Profile) -> Self {
        let mut by_symbol = BTreeMap::<&str, BTreeSet<&[String]>>::new();
        launched(profile)
            .for_each(|(symbol, own)| _ = by_symbol.entry(symbol).or_default().insert(own));
        let mut suffixes = BTreeMap::new();
        for (symbol, all) in by_symbol.into_iter().filter(|(_, all)| all.len() > 1) {
            let shown = |own: &'a [String], keys: &[&str]| {
                Vec::from_iter(
                    own.iter().map(String::as_str).filter(|item| keys.contains(&key_of(item))),
                )
            };
            let distinct =
                |keys: &[&str]| BTreeSet::from_iter(all.iter().map(|own| shown(own, keys))).len();
            // Each key that is shown tells more of them apart than those before it.
            let (mut keys, mut told) = (Vec::new(), 1);
            for item in all.iter().flat_map(|own| own.iter()) {
                if told < all.len() {
                    keys.push(key_of(item));
                    let now = distinct(&keys);
                    keys.truncate(keys.len() - usize::from(now == told));
                    told = now;
                }
            }
            for &own in &all {
                let items = shown(own, &keys);
                suffixes.extend(
                    (!items.is_empty()).then(|| ((symbol, own), format!("[{}]", items.join(",")))),
                );
            }
        }
        Self(suffixes)
    }

    /// What follows the name of `variant`, as in `[BLOCK=64]`. It is empty for the only one of a symbol.
    pub fn suffix(&self, variant: Variant<'a>) -> &str {
        self.0.get(&variant).map_or("", String::as_str)
    }

    /// Its demangled name, with that.
    pub fn of(&self, variant: Variant<'a>) -> String {
        demangle(variant.0) + self.suffix(variant)
    }
}
