//! Narrows a profile to some of its kernels.

use std::collections::BTreeSet;

use bbprof_counters::Profile;
use bbprof_text::escape::printable;

use crate::Error;
use crate::names::{KernelNames, Variant, brief, clipped, demangle, launched, title};

/// Keeps only the kernels named `name`: mangled, demangled, without namespaces and template
/// arguments, or by a start that no other has. One variant is named with its suffix.
pub fn select(profile: &mut Profile, name: &str) -> Result<(), Error> {
    let chosen = Chosen::new(profile, name)?;
    keep(profile, |variant| chosen.has(variant));
    Ok(())
}

/// The kernels that a name stands for. There is at least one.
pub(crate) struct Chosen {
    pub(crate) symbols: BTreeSet<String>,
    /// Unless it is all of theirs.
    configuration: Option<Vec<String>>,
    /// What tells that from the others.
    pub(crate) suffix: String,
}

impl Chosen {
    pub(crate) fn new(profile: &Profile, name: &str) -> Result<Self, Error> {
        let names = KernelNames::new(profile);
        Ok(
            match launched(profile)
                .find(|&one| !names.suffix(one).is_empty() && names.of(one) == name)
            {
                Some(one) => Self {
                    symbols: [one.0.into()].into(),
                    configuration: Some(one.1.into()),
                    suffix: names.suffix(one).into(),
                },
                None => Self {
                    symbols: symbols_named(profile, name)?,
                    configuration: None,
                    suffix: String::new(),
                },
            },
        )
    }

    pub(crate) fn has(&self, (symbol, configuration): Variant) -> bool {
        self.symbols.contains(symbol)
            && self.configuration.as_ref().is_none_or(|own| own == configuration)
    }
}

fn symbols_named(profile: &Profile, name: &str) -> Result<BTreeSet<String>, Error> {
    let counted = profile.kernels.iter().map(|kernel| &kernel.name);
    let symbols: BTreeSet<String> =
        counted.chain(profile.skipped.iter().map(|skipped| &skipped.name)).cloned().collect();
    let titled = profile.regions.iter().find(|r| title(&r.name, r.source.as_ref()) == name);
    let is_wanted = |symbol: &str| titled.map_or(symbol == name, |own| own.has_kernel(symbol));
    let such_that = |fits: &dyn Fn(&str, &str) -> bool| {
        let found = symbols.iter().filter(|symbol| fits(symbol, &demangle(symbol)));
        Some(BTreeSet::from_iter(found.cloned())).filter(|found| !found.is_empty())
    };
    let whole = such_that(&|symbol, full| is_wanted(symbol) || full == name)
        .or_else(|| such_that(&|_, full| is_short_for(name, full)));
    if let Some(chosen) = whole {
        return Ok(chosen);
    }
    let starts = |symbol: &str, full: &str| {
        [symbol, full, last_name(full)].iter().any(|own| own.starts_with(name))
    };
    match such_that(&starts) {
        Some(chosen) if BTreeSet::from_iter(chosen.iter().map(|one| demangle(one))).len() == 1 => {
            Ok(chosen)
        }
        Some(several) => {
            Err(Error::SeveralKernels { name: name.into(), found: most_alike(name, &several) })
        }
        None => Err(Error::NoKernel { name: name.into(), found: most_alike(name, &symbols) }),
    }
}

pub(crate) fn keep(profile: &mut Profile, is_chosen: impl Fn(Variant) -> bool) {
    profile.kernels.retain(|kernel| {
        let callers = kernel.shared.iter().flat_map(|sharing| &sharing.kernels);
        callers.chain([&kernel.name]).any(|name| is_chosen((name, &kernel.configuration)))
    });
    profile.skipped.retain(|one| is_chosen((&one.name, &one.configuration)));
    profile.times.retain(|one| is_chosen((&one.kernel, &one.configuration)));
    profile.resources.retain(|one| is_chosen((&one.kernel, &one.configuration)));
    profile.trials.retain(|one| is_chosen((&one.kernel, &[])));
    profile.attributions.retain(|one| is_chosen((&one.kernel, &one.configuration)));
    profile.regions.retain(|region| {
        region.kernels.iter().chain([&region.name]).any(|name| is_chosen((name, &[])))
    });
    profile.timeline.retain(|one| is_chosen((&one.kernel, &one.configuration)));
}

/// `full` without its namespaces and template arguments.
fn last_name(full: &str) -> &str {
    full.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(full)
}

fn most_alike(name: &str, symbols: &BTreeSet<String>) -> String {
    const SHOWN: usize = 10;
    let likeness =
        |full: &str| strsim::jaro_winkler(&clipped(name, 200), &clipped(last_name(full), 200));
    let mut all =
        Vec::from_iter(symbols.iter().map(|one| demangle(one)).map(|full| (likeness(&full), full)));
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut names = Vec::from_iter(
        all.iter().take(SHOWN).map(|(_, full)| printable(&clipped(&brief(full), 60))),
    );
    names.extend((all.len() > SHOWN).then(|| format!("and {} more", all.len() - SHOWN)));
    if names.is_empty() { "no kernel at all".into() } else { names.join(", ") }
}

fn is_short_for(short: &str, full: &str) -> bool {
    let path = full.split('<').next().unwrap_or(full);
    // A function stands for all its regions.
    let path = path.split(" #").next().unwrap_or(path);
    brief(full) == short
        || path.strip_suffix(short).is_some_and(|outer| outer.is_empty() || outer.ends_with("::"))
}
