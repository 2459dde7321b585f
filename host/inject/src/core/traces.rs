//! Which launches record their addresses. That follows from their order and their sizes alone.

use std::sync::Mutex;

use bbprof_protocol::{ModuleKey, Outcome, Phase, Report, Shape, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use super::totals::{CallerId, Kernel};
use super::{PerProcess, client, lock};

/// Every launch of a kernel is recorded until it has had so many, or so many work-items.
const LAUNCHES: u64 = 128;
const WORK_ITEMS: u64 = 1 << 20;
/// Or until the process has recorded so many.
const LAUNCHES_OF_PROCESS: u64 = 1024;
/// After that, the first launch of each of so many sizes is, and those whose number is a power of 4.
const SIZES: usize = 16;

#[derive(Default)]
struct History {
    launches: u64,
    work_items: u64,
    sizes: FxHashSet<Shape>,
}

#[derive(Default)]
struct Selection {
    recorded: u64,
    kernels: FxHashMap<(ModuleKey, String), History>,
}

/// What comes before the first capture window is dropped, so that starts afresh.
static SELECTIONS: PerProcess<Mutex<FxHashMap<Phase, Selection>>> = PerProcess::new();

/// Call this once for each launch in a module that can record.
pub fn selects(kernel: &Kernel, shape: Shape, caller: CallerId) -> bool {
    let (Outcome::Counted(module), true) = (&kernel.outcome, caller.is_recorded()) else {
        return false;
    };
    let mut selections = lock(SELECTIONS.get());
    let Selection { recorded, kernels } = selections.entry(caller.phase).or_default();
    let own = kernels.entry((*module, kernel.name.clone())).or_default();
    (own.launches, own.work_items) =
        (own.launches + 1, own.work_items.saturating_add(shape.work_items()));
    let is_early =
        own.launches <= LAUNCHES && own.work_items <= WORK_ITEMS && *recorded < LAUNCHES_OF_PROCESS;
    let is_new = own.sizes.len() < SIZES && own.sizes.insert(shape);
    let is_selected = is_early || is_new || own.launches == 4u64.pow(own.launches.ilog(4));
    *recorded += u64::from(is_selected);
    is_selected
}

/// Reports what a launch of `caller` has written to `area`.
pub fn submit(module: ModuleKey, caller: CallerId, area: &[u8]) {
    client::report(Report {
        trace: Some(Trace::new(module, area)),
        phase: caller.phase,
        ..Report::default()
    });
}
