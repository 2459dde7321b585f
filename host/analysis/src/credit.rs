//! Sorts the counts of an offloading program into the user's regions and what GCC links in.
//!
//! An OpenMP kernel hands a pointer to its body to libgomp, in another module, which calls it. So
//! the counters see calls from outside, and cannot tell for which kernel they are made.

use std::collections::{BTreeMap, BTreeSet};

use bbprof_counters::{
    Function, FunctionCounts, FunctionId, Interner, KernelProfile, Listing, Module, ModuleId,
    Profile, Sharing, SourceLine, Table,
};
use rustc_hash::FxHashMap;

use crate::names::Outlined;

const RUNTIME: &str = "(offload runtime)";
const LIBRARIES: &str = "(device libraries)";

/// Whether `kernel` stands for libgomp, or for the C and Fortran libraries.
pub(crate) fn is_runtime(kernel: &KernelProfile) -> bool {
    kernel.shared.is_some() && [RUNTIME, LIBRARIES].contains(&kernel.name.as_str())
}

/// Credits to each region's kernel the functions that only it can have run, and gathers libgomp's
/// device code and the device's libraries under a name each. Other profiles are left as they are.
pub fn credit_regions(profile: &mut Profile) {
    let counted = profile.kernels.iter().filter(|kernel| kernel.shared.is_none());
    let launched =
        counted.map(|kernel| &kernel.name).chain(profile.skipped.iter().map(|s| &s.name));
    let (regions, others): (BTreeSet<String>, BTreeSet<String>) =
        launched.cloned().partition(|name| Outlined::is(name));
    if regions.is_empty() {
        return;
    }
    let outside: Vec<_> = profile.kernels.extract_if(.., |k| k.shared.is_some()).collect();
    let mut gathered = BTreeMap::<&str, Vec<KernelProfile>>::new();
    for mut shared in outside {
        let listing = &profile.modules[shared.module].listing;
        if listing.kernels.iter().any(|kernel| Outlined::is(&kernel.name)) {
            credit(&mut shared, listing, &regions, &mut profile.kernels);
        } else if listing.functions.iter().any(|function| is_of_libgomp(&function.name)) {
            gathered.entry(RUNTIME).or_default().push(shared);
            continue;
        } else if others.is_empty() {
            gathered.entry(LIBRARIES).or_default().push(shared);
            continue;
        }
        let is_left = !shared.functions.is_empty() || !shared.uncounted.is_empty();
        profile.kernels.extend(is_left.then_some(shared));
    }
    for (name, parts) in gathered {
        gather(profile, name, &parts, &regions);
    }
    if others.is_empty() {
        drop_idle_libraries(profile);
    }
    find_lines(profile);
}

fn is_of_libgomp(function: &str) -> bool {
    let starts = ["gomp_", "GOMP_", "omp_", "GOACC_", "acc_", "priority_queue_"];
    starts.iter().any(|start| function.starts_with(start))
}

/// Moves from `shared` to each of `kernels` what no other of the `launched` can have reached.
fn credit(
    shared: &mut KernelProfile,
    listing: &Listing,
    launched: &BTreeSet<String>,
    kernels: &mut [KernelProfile],
) {
    let uses = uses(listing);
    let roots = listing.kernels.iter().filter(|kernel| launched.contains(&kernel.name));
    let reaches: Vec<_> = roots.map(|k| (&k.name, reach(&uses, vec![k.function]))).collect();
    let anyones = reach(&uses, entered_by_pointer(shared, listing));
    let owner = |id: FunctionId| match &reaches[..] {
        [(only, _)] => Some(*only),
        _ => {
            let mut owners = reaches.iter().filter(|(_, reached)| reached[id]);
            owners.next().filter(|_| owners.next().is_none() && !anyones[id]).map(|found| found.0)
        }
    };
    for kernel in kernels.iter_mut().filter(|kernel| kernel.module == shared.module) {
        let is_own = |id| owner(id) == Some(&kernel.name);
        let mut own = KernelProfile::new(&kernel.name, kernel.module);
        own.functions = shared.functions.extract_if(.., |f| is_own(f.function)).collect();
        own.uncounted = shared.uncounted.extract_if(.., |id| is_own(*id)).collect();
        own.time_ns = Some(0);
        kernel.add(own);
    }
    let left = || shared.functions.iter().map(|f| f.function).chain(shared.uncounted.clone());
    let callers = reaches.iter().filter(|(_, reached)| left().any(|id| reached[id] || anyones[id]));
    let kernels = callers.map(|(name, _)| (*name).clone()).collect();
    shared.shared = Some(Sharing { kernels, other_modules: false });
}

/// Whether GCC made `name` of the body of a construct, or to copy a task's data.
fn is_made_for_libgomp(name: &str) -> bool {
    name.contains("$_omp_")
}

/// What each function calls, or hands to libgomp to call.
fn uses(listing: &Listing) -> Table<FunctionId, Vec<FunctionId>> {
    let named = listing.functions.entries().map(|(id, function)| (function.name.as_str(), id));
    let bodies: FxHashMap<_, _> = named.filter(|(name, _)| is_made_for_libgomp(name)).collect();
    let of = |function: &Function| {
        let all = function.blocks.iter().flat_map(|block| &block.instructions);
        all.filter_map(|instruction| {
            let mut words = instruction.text.split([' ', ',', ';']);
            instruction.callee.or_else(|| words.find_map(|word| bodies.get(word).copied()))
        })
        .collect()
    };
    listing.functions.iter().map(of).collect()
}

fn reach(
    uses: &Table<FunctionId, Vec<FunctionId>>,
    mut pending: Vec<FunctionId>,
) -> Table<FunctionId, bool> {
    let mut reached = Table::filled(false, uses.len());
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut reached[id], true) {
            pending.extend(&uses[id]);
        }
    }
    reached
}

/// The user's own functions that were entered more often than they were called by name.
fn entered_by_pointer(shared: &KernelProfile, listing: &Listing) -> Vec<FunctionId> {
    let mut called = Table::<FunctionId, u64>::filled(0, listing.functions.len());
    for counts in &shared.functions {
        for (block, call, callee) in listing.functions[counts.function].calls() {
            called[callee] = called[callee].saturating_add(counts.effective(block, call));
        }
    }
    let is_unexplained = |counts: &&FunctionCounts| {
        counts.calls > called[counts.function]
            && !is_made_for_libgomp(&listing.functions[counts.function].name)
    };
    shared.functions.iter().filter(is_unexplained).map(|counts| counts.function).collect()
}

/// Makes one module of the functions that ran in `parts`. Their lines are of sources that only
/// GCC's builders had, so they go.
fn gather(profile: &mut Profile, name: &str, parts: &[KernelProfile], regions: &BTreeSet<String>) {
    let Some(first) = parts.first().map(|part| &profile.modules[part.module]) else { return };
    let (mut functions, mut operations) = (Table::default(), Interner::default());
    let mut whole = KernelProfile::new(name, ModuleId(0));
    for part in parts {
        let listing = &profile.modules[part.module].listing;
        let mut copy = |id: FunctionId| {
            let mut function = listing.functions[id].clone();
            for instruction in function.blocks.iter_mut().flat_map(|b| &mut b.instructions) {
                let operation = listing.operations[instruction.operation].clone();
                instruction.operation = operations.intern(operation);
                (instruction.location, instruction.callee) = (None, None);
            }
            functions.push(function)
        };
        for mut counts in part.functions.iter().cloned() {
            counts.function = copy(counts.function);
            whole.functions.push(counts);
        }
        whole.uncounted.extend(part.uncounted.iter().map(|&id| copy(id)));
    }
    let listing = Listing {
        ir: first.listing.ir,
        unoptimised: false,
        kernels: Table::default(),
        functions,
        operations: operations.into_table(),
        files: Table::default(),
        checksums: BTreeMap::new(),
        locations: Table::default(),
    };
    whole.module = profile.modules.push(Module::new(listing, first.placement));
    whole.shared =
        Some(Sharing { kernels: regions.iter().cloned().collect(), other_modules: false });
    profile.kernels.push(whole);
}

/// Drops the modules that have neither kernels nor counts, which are most of an OpenMP profile.
fn drop_idle_libraries(profile: &mut Profile) {
    let modules = std::mem::take(&mut profile.modules);
    let mut renumbered = Table::<ModuleId, ModuleId>::default();
    for (id, module) in modules.ids().zip(modules) {
        let is_used = !module.listing.kernels.is_empty()
            || profile.kernels.iter().any(|kernel| kernel.module == id);
        renumbered.push(if is_used { profile.modules.push(module) } else { id });
    }
    let single = profile.timeline.iter_mut().flat_map(|launch| &mut launch.counts);
    for kernel in profile.kernels.iter_mut().chain(single) {
        kernel.module = renumbered[kernel.module];
    }
}

/// Stripping a program leaves the lines in its PTX. There, the code that GCC adds around a region
/// has the line of the directive, which comes before those of the user's code.
fn find_lines(profile: &mut Profile) {
    for region in profile.regions.iter_mut().filter(|region| region.source.is_none()) {
        let kernel = profile.kernels.iter().find(|kernel| kernel.name == region.name);
        let Some(listing) = kernel.map(|k| &profile.modules[k.module].listing) else { continue };
        let names = [region.name.clone(), format!("{}$impl", region.name)];
        let own = listing.functions.iter().filter(|function| names.contains(&function.name));
        let all = own.flat_map(|f| f.blocks.iter()).flat_map(|block| &block.instructions);
        let located: Vec<_> = all.filter_map(|i| Some(&listing.locations[i.location?])).collect();
        let in_file = located.iter().filter(|at| located.last().is_some_and(|l| l.file == at.file));
        region.source = (in_file.min_by_key(|at| at.line))
            .map(|at| SourceLine { file: listing.files[at.file].clone(), line: at.line });
    }
}
