//! Narrows a profile to some of its kernels.

use std::collections::BTreeSet;

use bbprof_counters::Profile;
use bbprof_text::escape::printable;

use crate::Error;
use crate::names::{brief, clipped, demangle, title};

/// Keeps only the kernels named `name`: mangled, demangled, or without namespaces and template
/// arguments.
pub fn select(profile: &mut Profile, name: &str) -> Result<(), Error> {
    let counted = profile.kernels.iter().map(|kernel| &kernel.name);
    let symbols: BTreeSet<String> =
        counted.chain(profile.skipped.iter().map(|skipped| &skipped.name)).cloned().collect();
    let titled = profile.regions.iter().find(|r| title(&r.name, r.source.as_ref()) == name);
    let wanted = titled.map_or(name, |region| &region.name);
    let is_exact = |symbol: &&String| *symbol == wanted || demangle(symbol) == name;
    let mut chosen: BTreeSet<&String> = symbols.iter().filter(is_exact).collect();
    if chosen.is_empty() {
        chosen = symbols.iter().filter(|symbol| is_short_for(name, &demangle(symbol))).collect();
    }
    if chosen.is_empty() {
        let mut names: Vec<_> = symbols
            .iter()
            .take(10)
            .map(|s| printable(&clipped(&brief(&demangle(s)), 60)))
            .collect();
        names.extend((symbols.len() > 10).then(|| format!("and {} more", symbols.len() - 10)));
        let found = if names.is_empty() { "no kernel at all".into() } else { names.join(", ") };
        return Err(Error::NoKernel { name: name.into(), found });
    }
    profile.kernels.retain(|kernel| {
        let mut callers = kernel.shared.iter().flat_map(|sharing| &sharing.kernels);
        chosen.contains(&kernel.name) || callers.any(|caller| chosen.contains(caller))
    });
    profile.skipped.retain(|skipped| chosen.contains(&skipped.name));
    profile.regions.retain(|region| chosen.contains(&region.name));
    profile.timeline.retain(|launch| chosen.contains(&launch.kernel));
    Ok(())
}

fn is_short_for(short: &str, full: &str) -> bool {
    let path = full.split('<').next().unwrap_or(full);
    // A function stands for all its regions.
    let path = path.split(" #").next().unwrap_or(path);
    brief(full) == short
        || path.strip_suffix(short).is_some_and(|outer| outer.is_empty() || outer.ends_with("::"))
}
