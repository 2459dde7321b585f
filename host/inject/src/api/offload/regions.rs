//! Adds up what each region cost, with the data directives around it.

use std::sync::Mutex;

use bbprof_protocol::{Cost, Offload, RegionKey, RegionTotals, Report};
use rustc_hash::FxHashMap;

use super::call::Call;
use super::fallback;
use crate::core::lookup::{self, Address};
use crate::core::{Collector, PerProcess, client, lock};

static COLLECTOR: Collector = Collector::new(|_| report());
static REGIONS: PerProcess<Mutex<Regions>> = PerProcess::new();

/// What a data directive does to the data that stay on the device between regions.
#[derive(Clone, Copy)]
pub(super) enum Data {
    /// The start of a `data` block.
    Open,
    Close,
    /// `enter data`, with the size of what it names.
    Enter(u64),
    Exit(u64),
    /// A copy to or from data that are there already.
    Update,
}

struct Entry {
    key: RegionKey,
    /// Since the last report.
    totals: RegionTotals,
    calls: u64,
    first: Cost,
}

#[derive(Default)]
struct Regions {
    entries: Vec<Entry>,
    /// By the address of the host function.
    places: FxHashMap<usize, usize>,
    /// The region that ran last, which pays for what is copied back.
    last: Option<usize>,
    /// What was sent for the next region.
    pending: Cost,
    open_blocks: u64,
    entered_bytes: u64,
    /// Data were put on the device by other means, so it is not known when they leave.
    has_residents: bool,
    /// The first region that ran since the device held no data.
    leader: Option<usize>,
    start_ns: u64,
    /// What the runtime of `bbprof cc` has said of a region on the host.
    why_host: Option<String>,
}

fn with_regions(change: impl FnOnce(&mut Regions)) {
    COLLECTOR.arm();
    change(&mut lock(REGIONS.get()));
}

impl Regions {
    fn holds_data(&self) -> bool {
        self.open_blocks > 0 || self.entered_bytes > 0 || self.has_residents
    }

    fn place_of(&mut self, key: RegionKey) -> usize {
        self.entries.iter().position(|entry| entry.key == key).unwrap_or_else(|| {
            let (totals, first) = Default::default();
            self.entries.push(Entry { key, totals, calls: 0, first });
            self.entries.len() - 1
        })
    }

    fn ran(&mut self, place: usize, cost: Cost) {
        let leader = self.holds_data().then(|| *self.leader.get_or_insert(place));
        let partner = leader.map(|leader| &self.entries[leader].key);
        let known = &self.entries[place].totals.partners;
        let partner = partner.filter(|&key| !known.contains(key)).cloned();
        let totals = &mut self.entries[place].totals;
        totals.partners.extend(partner);
        totals.cost += cost;
        totals.cost += std::mem::take(&mut self.pending);
        self.last = Some(place);
    }

    fn called(&mut self, place: usize, is_openacc: bool, is_on_host: bool, call: Call) {
        self.ran(place, call.cost);
        let Entry { totals, calls, first, .. } = &mut self.entries[place];
        (totals.kernel, totals.is_openacc) = (call.kernel.or(totals.kernel.take()), is_openacc);
        totals.calls += 1;
        totals.host_calls += u64::from(is_on_host);
        match calls {
            0 => *first = call.cost,
            1 => {
                totals.warm_up.total_ns = first.total_ns.saturating_sub(call.cost.total_ns);
                totals.warm_up.kernel_ns = first.kernel_ns.saturating_sub(call.cost.kernel_ns);
            }
            _ => {}
        }
        *calls += 1;
    }
}

/// Records one call of the region whose host version is `function`.
pub(super) fn region(function: Address, is_openacc: bool, is_deferred: bool, call: Call) {
    let known = lock(REGIONS.get()).places.get(&(function as usize)).copied();
    // The loader's lock must not be taken under ours: constructors may run regions.
    let place = known.ok_or_else(|| lookup::in_file(function));
    with_regions(|all| {
        let place = place
            .unwrap_or_else(|(path, address)| all.place_of(RegionKey::Function { path, address }));
        all.places.insert(function as usize, place);
        all.called(place, is_openacc, call.cost.launches == 0 && !is_deferred, call);
    });
}

/// Records one call of a region of `bbprof cc`.
pub(super) fn directive(key: RegionKey, is_openacc: bool, why_host: Option<String>, call: Call) {
    with_regions(|all| {
        let place = all.place_of(key);
        all.called(place, is_openacc, why_host.is_some(), call);
        all.why_host = all.why_host.take().or(why_host);
    });
}

/// Records a launch that a `nowait` region left for later.
pub(super) fn deferred_launch(kernel: &str, cost: Cost) {
    with_regions(|all| {
        let place = all.place_of(RegionKey::Kernel(kernel.into()));
        all.entries[place].totals.kernel = Some(kernel.into());
        all.ran(place, cost);
    });
}

/// Records a data directive.
pub(super) fn data(what: Data, cost: Cost) {
    with_regions(|all| {
        match what {
            Data::Open => all.open_blocks += 1,
            Data::Close => all.open_blocks = all.open_blocks.saturating_sub(1),
            Data::Enter(bytes) => all.entered_bytes = all.entered_bytes.saturating_add(bytes),
            Data::Exit(bytes) => all.entered_bytes = all.entered_bytes.saturating_sub(bytes),
            Data::Update => all.has_residents |= !all.holds_data(),
        }
        let looks_back = matches!(what, Data::Close | Data::Exit(_)) || cost.to_host > 0;
        match all.last.filter(|_| looks_back) {
            Some(last) => all.entries[last].totals.cost += cost,
            None => all.pending += cost,
        }
        if !all.holds_data() {
            all.leader = None;
        }
    });
}

/// Records how long the device took to start.
pub(super) fn started(ns: u64) {
    with_regions(|all| all.start_ns += ns);
}

fn report() {
    let mut all = lock(REGIONS.get());
    let take = |entry: &mut Entry| (entry.key.clone(), std::mem::take(&mut entry.totals));
    let mut regions: Vec<_> = all.entries.iter_mut().map(take).collect();
    let (start_ns, why_host) = (std::mem::take(&mut all.start_ns), all.why_host.take());
    drop(all);
    regions.retain(|(_, RegionTotals { calls, cost, .. })| {
        [*calls, cost.launches, cost.total_ns, cost.to_device, cost.to_host] != [0; 5]
    });
    if !regions.is_empty() || start_ns > 0 {
        let is_on_host = |(_, totals): &(_, RegionTotals)| totals.calls > totals.cost.launches;
        let fallback = why_host.or_else(|| regions.iter().any(is_on_host).then(fallback::reason));
        let offload = Offload { regions, start_ns, fallback };
        client::report(Report { offload, ..Report::default() });
    }
}
