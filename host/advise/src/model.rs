//! The counts of a region as functions of the size, and its times as functions of the counts.

use std::collections::BTreeMap;

use bbprof_counters::{MeasuredRegion, Side};

use crate::fit::{Correction, Fit, best, candidates};
use crate::growth::Growth;
use crate::samples::{Point, Timed, hosts, middle};

/// What time can be spent on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Per {
    Run,
    Launch,
    Byte,
    Flop,
    Instruction,
    /// The root of each launch's work. A device that is not full takes as long as one thread does.
    Depth,
    /// The fastest growing term of the instructions. The others may be mostly the cost of sharing
    /// work out on a GPU, which the host does not have.
    Leading,
    /// That term times the root of the bytes. The further data outgrow a host's caches, the slower
    /// each step is. Past the measured sizes, it is taken to get no slower.
    Spill,
}

/// A time in nanoseconds, as a sum of costs that are all positive.
#[derive(Clone, Debug)]
pub(crate) struct Cost {
    pub terms: Vec<(Per, f64)>,
    pub error: f64,
}

/// The counts of a region.
pub(crate) struct Counts {
    pub launches: Growth,
    pub instructions: Growth,
    pub flops: Growth,
    pub to_device: Growth,
    pub to_host: Growth,
    largest: f64,
}

impl Counts {
    fn amount(&self, per: Per, n: f64) -> f64 {
        match per {
            Per::Run => 1.0,
            Per::Launch => self.launches.at(n),
            Per::Byte => self.to_device.at(n) + self.to_host.at(n),
            Per::Flop => self.flops.at(n),
            Per::Instruction => self.instructions.at(n),
            Per::Depth => (self.launches.at(n) * self.instructions.at(n)).sqrt(),
            Per::Leading => self.instructions.leading(n),
            Per::Spill => {
                self.instructions.leading(n) * self.amount(Per::Byte, n.min(self.largest)).sqrt()
            }
        }
    }

    pub(crate) fn time(&self, cost: &Cost, n: f64) -> f64 {
        cost.terms.iter().map(|&(per, ns)| ns * self.amount(per, n)).sum()
    }

    /// The part of `cost` that is not for work or bytes.
    pub(crate) fn fixed(&self, cost: &Cost, n: f64) -> f64 {
        let fixed = cost.terms.iter().filter(|(per, _)| matches!(per, Per::Run | Per::Launch));
        fixed.map(|&(per, ns)| ns * self.amount(per, n)).sum()
    }

    /// `offered` is in the order of preference.
    fn fit(&self, offered: &[Per], sizes: &[f64], times: &[f64]) -> Cost {
        let column = |&per| sizes.iter().map(|&n| self.amount(per, n)).collect();
        let columns: Vec<Vec<f64>> = offered.iter().map(column).collect();
        let fits = candidates(&columns, times, 3).into_iter();
        // No clock here is better than a few percent, so a term has to gain more than that.
        let cost = |fit: &Fit| {
            let price = |term: &(usize, f64)| 1.2 + 0.02 * term.0 as f64;
            (fit.error + 0.02) * fit.terms.iter().map(price).product::<f64>()
        };
        let fit = best(fits.filter(|fit| fit.terms.iter().all(|term| term.1 > 0.0)), cost);
        let terms = fit.terms.iter().map(|&(place, ns)| (offered[place], ns)).collect();
        Cost { terms, error: fit.error }
    }
}

/// One region.
pub(crate) struct Model<'a> {
    pub region: &'a MeasuredRegion,
    pub points: Vec<Point>,
    pub counts: Counts,
    pub hosts: BTreeMap<Side, Cost>,
    /// From each launch to its end.
    pub kernel: Cost,
    /// The rest of the device's time: mapping, allocating and copying.
    pub transfer: Cost,
}

impl<'a> Model<'a> {
    /// There is one of `points` for each of `sizes`.
    pub(crate) fn new(region: &'a MeasuredRegion, sizes: &[f64], points: Vec<Point>) -> Self {
        let all = |of: &dyn Fn(&Point) -> f64| points.iter().map(of).collect::<Vec<f64>>();
        let growth = |of: fn(&Point) -> u64| Growth::new(sizes, &all(&|point| of(point) as f64));
        let counts = Counts {
            launches: growth(|point| point.launches),
            instructions: growth(|point| point.work.instructions),
            flops: growth(|point| point.work.flops),
            to_device: growth(|point| point.transfers.to_device),
            to_host: growth(|point| point.transfers.to_host),
            largest: sizes.iter().copied().fold(0.0, f64::max),
        };
        let fit = |offered: &[Per], side, part: fn(&Timed) -> f64| {
            counts.fit(offered, sizes, &all(&|point| part(&point.times[&side])))
        };
        let work = [Per::Launch, Per::Flop, Per::Instruction, Per::Leading, Per::Depth];
        let on_host = [&work[..], &[Per::Spill]].concat();
        let host = |&side: &Side| (side, fit(&on_host, side, |timed| timed.total));
        let hosts = hosts(region.standard).iter().map(host).collect();
        let kernel = fit(&work, Side::Device, |timed| timed.kernel);
        let transfer =
            fit(&[Per::Launch, Per::Byte, Per::Run], Side::Device, |t| t.total - t.kernel);
        Self { region, points, counts, hosts, kernel, transfer }
    }

    fn costs(&self, side: Side) -> Vec<&Cost> {
        self.hosts.get(&side).map_or_else(|| vec![&self.kernel, &self.transfer], |host| vec![host])
    }
}

/// The time of regions that have to run on the same side, on one side.
pub(crate) struct Curve {
    pub side: Side,
    /// At each size: the sum of the fastest runs, and of each run in rising order.
    pub measured: Vec<f64>,
    pub runs: Vec<Vec<f64>>,
    /// The root of the mean squared relative error of the models' sum.
    pub error: f64,
    /// How well the fastest run is known: half its distance from the next, over its own time, at a
    /// typical size. More runs make it smaller.
    pub spread: f64,
    correction: Correction,
}

impl Curve {
    /// The two fastest runs at one size.
    pub(crate) fn fastest(&self, at: usize) -> (f64, f64) {
        let runs = &self.runs[at];
        (runs[0], *runs.get(1).unwrap_or(&runs[0]))
    }
}

/// Regions that have to run on the same side, at the sizes where all were measured.
pub(crate) struct Models<'a> {
    pub sizes: Vec<f64>,
    pub each: Vec<Model<'a>>,
}

impl Models<'_> {
    pub(crate) fn sum(&self, of: impl Fn(&Model) -> f64) -> f64 {
        self.each.iter().map(of).sum()
    }

    /// What the formulas give.
    pub(crate) fn modelled(&self, side: Side, n: f64) -> f64 {
        self.sum(|model| model.costs(side).iter().map(|cost| model.counts.time(cost, n)).sum())
    }

    /// The part of that which is spent whatever the work.
    pub(crate) fn fixed(&self, side: Side, n: f64) -> f64 {
        self.sum(|model| model.costs(side).iter().map(|cost| model.counts.fixed(cost, n)).sum())
    }

    /// The best guess of a time: the formulas, bent through the measurements.
    pub(crate) fn predicted(&self, curve: &Curve, n: f64) -> f64 {
        self.modelled(curve.side, n) * curve.correction.at(n)
    }

    pub(crate) fn curve(&self, side: Side) -> Curve {
        let (mut measured, mut runs, mut squares, mut spreads) = (vec![], vec![], 0.0, vec![]);
        for (at, &n) in self.sizes.iter().enumerate() {
            let timed = || self.each.iter().map(|model| &model.points[at].times[&side]);
            let total: f64 = timed().map(|timed| timed.total).sum();
            let count = timed().map(|timed| timed.totals.len()).min().unwrap_or(0);
            let mut each: Vec<f64> =
                (0..count).map(|run| timed().map(|timed| timed.totals[run]).sum()).collect();
            each.sort_by(f64::total_cmp);
            spreads.extend((count > 1).then(|| (each[1] - each[0]) / 2.0 / total));
            squares += (self.modelled(side, n) / total - 1.0).powi(2);
            measured.push(total);
            runs.push(each);
        }
        // Each formula has taken some of the freedom that the points had.
        let terms =
            self.each.iter().flat_map(|model| model.costs(side)).map(|cost| cost.terms.len());
        let free = self.sizes.len().saturating_sub(terms.max().unwrap_or(0)).max(1);
        Curve {
            side,
            error: (squares / free as f64).sqrt(),
            spread: middle(spreads, |&spread| spread).unwrap_or(0.0),
            correction: Correction::new(&self.sizes, &measured, |n| self.modelled(side, n)),
            measured,
            runs,
        }
    }
}
