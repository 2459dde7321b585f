//! Compares the time on the device with that on the host, and says only what the data bear out.

use bbprof_counters::Side;
use bbprof_text::units::{counted, decimal, exact, percent, time};

use crate::model::{Curve, Models};
use crate::samples::Point;

/// A model that is further off than this explains too little to be trusted between the sizes.
const POOR_FIT: f64 = 0.30;
/// Where the fastest two runs of a size spread further than this, the time is not known.
const NOISY: f64 = 0.20;
/// Times within this ratio are a tie.
const TIE: f64 = 1.1;
/// How far past the largest size the models are followed.
const REACH: f64 = 1024.0;
/// The ratio of neighbouring sizes in a search.
const STEP: f64 = 1.05;

/// At which sizes offloading wins.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    Always,
    Never,
    /// The winner changes at each of `sizes`, of which there are one or two.
    Crosses {
        starts_on_device: bool,
        sizes: Vec<u64>,
    },
    /// One side wins at all measured sizes, but perhaps not beyond them.
    Outside {
        device_wins: bool,
        estimate: Option<u64>,
    },
    Unsure,
}

impl Verdict {
    pub(crate) fn is_confident(&self) -> bool {
        !matches!(self, Self::Outside { .. } | Self::Unsure)
    }
}

pub(crate) struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
}

/// The device against one way to run on the host.
pub(crate) struct Curves<'a> {
    pub models: &'a Models<'a>,
    pub host: &'a Curve,
    pub device: &'a Curve,
}

impl Curves<'_> {
    pub(crate) fn judge(&self) -> Judgement {
        let judgement = |verdict, reason| Judgement { verdict, reason };
        if let Some(doubt) = [self.host, self.device].into_iter().find_map(doubt) {
            return self.without_models(doubt);
        }
        let winners = self.winners();
        let changes: Vec<_> = winners.windows(2).filter(|pair| pair[0].1 != pair[1].1).collect();
        match (winners.first(), changes.len()) {
            (None, _) => judgement(Verdict::Unsure, "the two sides tie at every size".into()),
            (Some(&(_, device_wins)), 0) => self.one_winner(device_wins),
            (Some(&(_, starts_on_device)), 1 | 2) => {
                let size = |at: usize| self.models.sizes[at];
                let cross = |pair: &&[(usize, bool)]| {
                    let (from, to) = (size(pair[0].0), size(pair[1].0));
                    search(from, to, |n| self.device_wins(n) == pair[1].1).unwrap_or(to as u64)
                };
                let sizes = changes.iter().map(cross).collect();
                let last = changes[changes.len() - 1];
                let lost = if last[0].1 { last[1].0 } else { last[0].0 };
                let mut won = winners.iter().filter(|winner| winner.1).map(|winner| winner.0);
                let won = won.next_back().unwrap_or(0);
                let reason = format!("{}; {}", self.loss(lost), self.gain(won));
                judgement(Verdict::Crosses { starts_on_device, sizes }, reason)
            }
            (_, many) => judgement(Verdict::Unsure, format!("the winner changes {many} times")),
        }
    }

    /// What the runs show although there is `doubt` about the models: at most, that one side is
    /// clearly ahead at every size.
    fn without_models(&self, doubt: String) -> Judgement {
        let device_wins = self.speed_up(0) > 1.0;
        let agrees = |at| self.is_clear(at) && (self.speed_up(at) > 1.0) == device_wins;
        if !(0..self.models.sizes.len()).all(agrees) {
            return Judgement { verdict: Verdict::Unsure, reason: doubt };
        }
        Judgement {
            verdict: Verdict::Outside { device_wins, estimate: None },
            reason: format!("{}, but {doubt}", wins_throughout(device_wins)),
        }
    }

    fn speed_up(&self, at: usize) -> f64 {
        self.host.measured[at] / self.device.measured[at]
    }

    /// Whether a size is no near tie, and the fastest runs of both sides do not mingle.
    fn is_clear(&self, at: usize) -> bool {
        let (host, device, ratio) =
            (self.host.fastest(at), self.device.fastest(at), self.speed_up(at));
        ratio.max(1.0 / ratio) >= TIE && (host.1 < device.0 || device.1 < host.0)
    }

    /// The place of each size that has a winner, and whether that is the device. Sizes that are not
    /// clear count only if the winner then changes just once, or no more often than without them.
    fn winners(&self) -> Vec<(usize, bool)> {
        let changes = |all: &[(usize, bool)]| all.windows(2).filter(|p| p[0].1 != p[1].1).count();
        let all =
            Vec::from_iter((0..self.models.sizes.len()).map(|at| (at, self.speed_up(at) > 1.0)));
        let clear = Vec::from_iter(all.iter().copied().filter(|&(at, _)| self.is_clear(at)));
        if !clear.is_empty() && changes(&all) <= changes(&clear).max(1) { all } else { clear }
    }

    /// How much time offloading saves in one run.
    pub(crate) fn saving(&self, n: f64) -> f64 {
        self.models.predicted(self.host, n) - self.models.predicted(self.device, n)
    }

    fn device_wins(&self, n: f64) -> bool {
        self.saving(n) > 0.0
    }

    /// The size from which one run saves `ns`, by the models.
    pub(crate) fn repays(&self, ns: f64) -> Option<u64> {
        let [first, last] = self.ends().map(|at| self.models.sizes[at]);
        search(first, last * REACH, |n| self.saving(n) >= ns)
    }

    fn ends(&self) -> [usize; 2] {
        [0, self.models.sizes.len() - 1]
    }

    fn one_winner(&self, device_wins: bool) -> Judgement {
        let [first, last] = self.ends();
        let (smallest, largest) = (self.models.sizes[first], self.models.sizes[last]);
        let loses = |n: f64| self.saving(n) != 0.0 && self.device_wins(n) != device_wins;
        // The other side has to win clearly somewhere, or the crossing is an artefact of the fit.
        let loses_clearly = |n: f64| {
            let [host, device] = [self.host, self.device].map(|c| self.models.predicted(c, n));
            loses(n) && host.max(device) > TIE * host.min(device)
        };
        let beyond =
            |from, to| search(from, to, loses_clearly).and_then(|_| search(from, to, loses));
        let below = beyond(smallest, 1.0).map(|last_lost| last_lost + 1);
        let estimate = beyond(largest, largest * REACH).or(below);
        let all = wins_throughout(device_wins);
        let reason = match estimate {
            Some(n) => format!(
                "{all}, and the models cross near n = {}; measure there to be sure",
                exact(round(n))
            ),
            None if !self.has_seen_growth(device_wins) => {
                format!("{all}, but they are too small for work to show; measure larger ones")
            }
            None if device_wins => {
                let reason = format!("{}, and {}", self.gain(first), self.gain(last));
                return Judgement { verdict: Verdict::Always, reason };
            }
            None => return Judgement { verdict: Verdict::Never, reason: self.loss(last) },
        };
        Judgement {
            verdict: Verdict::Outside { device_wins, estimate: estimate.map(round) },
            reason,
        }
    }

    /// Whether the largest size says how the sides compare when work outweighs what is fixed.
    fn has_seen_growth(&self, device_wins: bool) -> bool {
        let [first, last] = self.ends();
        let n = self.models.sizes[last];
        let (winner, loser) =
            if device_wins { (self.device, self.host) } else { (self.host, self.device) };
        let growing =
            |curve: &Curve| self.models.modelled(curve.side, n) - self.models.fixed(curve.side, n);
        let each = |point: &Point| point.work.instructions as f64 / point.launches.max(1) as f64;
        let per_launch = |at: usize| self.models.sum(|model| each(&model.points[at]));
        per_launch(last) <= per_launch(first) * 1.01
            || growing(winner) >= winner.measured[last] / 2.0
            || growing(loser) >= winner.measured[last]
    }

    fn gain(&self, at: usize) -> String {
        format!(
            "at n = {} the device is {}× as fast",
            exact(self.models.sizes[at] as u64),
            decimal(self.speed_up(at))
        )
    }

    /// What the device loses most to at one size.
    fn loss(&self, at: usize) -> String {
        let (models, n) = (self.models, self.models.sizes[at]);
        let device = self.device.measured[at];
        let kernel = models.sum(|model| model.points[at].times[&Side::Device].kernel);
        let starts = [
            models.sum(|model| model.counts.fixed(&model.kernel, n)).min(kernel),
            models.sum(|model| model.counts.fixed(&model.transfer, n)).min(device - kernel),
        ];
        let launches = models.sum(|model| model.points[at].launches as f64);
        let redundant = models.sum(|model| model.points[at].work.redundant_instructions as f64);
        let all = redundant + models.sum(|model| model.points[at].work.instructions as f64);
        let mut work = "the work".to_owned();
        if redundant > 0.9 * all {
            work += &format!(", of which {} is redundant outside `simd`", percent(redundant / all));
        }
        let parts = [
            (
                starts[0] + starts[1],
                format!("starting {}", counted(launches as u64, "launch", "launches")),
            ),
            (device - kernel - starts[1], "transfers".into()),
            (kernel - starts[0], work),
        ];
        let most = parts.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or(&parts[0]);
        format!(
            "at n = {} the host takes {} and the device {}, {} of it for {}",
            exact(n as u64),
            time(self.host.measured[at] as u64),
            time(device as u64),
            percent(most.0 / device),
            most.1,
        )
    }
}

fn wins_throughout(device_wins: bool) -> String {
    format!("the {} wins at all measured sizes", if device_wins { "device" } else { "host" })
}

fn doubt(curve: &Curve) -> Option<String> {
    let side = if curve.side == Side::Device { "device" } else { "host" };
    if curve.spread > NOISY {
        return Some(format!(
            "the fastest runs of one size differ by ±{} on the {side}; measure on a quiet machine, \
             or add runs with --resume and a larger --repeat",
            percent(curve.spread)
        ));
    }
    // This way round, an error that is not a number counts as poor.
    (!(..=POOR_FIT).contains(&curve.error)).then(|| {
        format!(
            "the fit is poor: the model of the {side} is off by {}; measure more sizes, closer \
             together",
            percent(curve.error)
        )
    })
}

/// The whole size nearest to `from`, on the way to `to`, at which `holds`.
fn search(from: f64, to: f64, holds: impl Fn(f64) -> bool) -> Option<u64> {
    let steps = ((to / from).ln().abs() / STEP.ln()).ceil().max(1.0);
    let size = |step: u32| (from * (to / from).powf(f64::from(step) / steps)).round();
    let step = (0..=steps as u32).find(|&step| holds(size(step)))?;
    let (mut miss, mut hit) = (size(step.saturating_sub(1)), size(step));
    loop {
        let between = ((miss + hit) / 2.0).round();
        if between == miss || between == hit {
            return Some(hit as u64);
        }
        *if holds(between) { &mut hit } else { &mut miss } = between;
    }
}

/// Two significant digits, which is all that an extrapolation has.
pub(crate) fn round(n: u64) -> u64 {
    let unit = 10u64.pow(n.max(1).ilog10().saturating_sub(1));
    (n.saturating_add(unit / 2) / unit).saturating_mul(unit)
}
