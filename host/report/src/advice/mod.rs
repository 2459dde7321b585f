//! Advice on when offloading pays, from a [`Measurement`].
//!
//! `samples` boils runs down to points, `growth` and `model` fit them, `verdict` compares the sides,
//! `directive` writes what to paste, and `text`, `json` and `chart` show it.

mod chart;
mod directive;
mod fit;
mod growth;
mod json;
mod model;
mod samples;
mod text;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use bbprof_counters::{
    MeasuredRegion, Measurement, Profile, RegionId, Side, Table, UsefulWork, limits,
};

use directive::Language;
pub use directive::read_directive;
use model::{Curve, Model, Models};
use samples::{Samples, hosts, middle};
use verdict::{Judgement, Race, Verdict};

use crate::regions::{regions, title};
use crate::units::counted;
use crate::{Error, TextOptions, analysis};

/// For each region of a program, whether to offload it, and from what size.
pub struct Advice<'a> {
    measurement: &'a Measurement,
    /// What the program calls the size.
    variable: &'a str,
    /// What the device costs once in each process, in nanoseconds.
    start_ns: f64,
    decisions: Vec<Decision<'a>>,
}

/// Regions that share data on the device, and so have to run on the same side.
struct Decision<'a> {
    regions: Vec<&'a MeasuredRegion>,
    /// Or why there are none.
    fitted: Result<Fitted<'a>, String>,
}

struct Fitted<'a> {
    models: Models<'a>,
    device: Curve,
    /// Each way to run on the host, with how the device does against it.
    hosts: Vec<(Curve, Judgement)>,
}

/// Fits models to `measurement`. Conditions are written in terms of `variable`.
pub fn advise<'a>(measurement: &'a Measurement, variable: &'a str) -> Result<Advice<'a>, Error> {
    let samples = samples::by_region(measurement);
    let timed = measurement.runs.iter().filter(|run| run.side == Side::Device);
    let sizes = BTreeSet::from_iter(timed.clone().map(|run| run.size)).len();
    if measurement.regions.is_empty() || sizes < limits::FEWEST_SIZES {
        return Err(Error::TooFewSizes(sizes));
    }
    let decide = |ids: Vec<RegionId>| Decision {
        regions: ids.iter().map(|&id| &measurement.regions[id]).collect(),
        fitted: Fitted::new(
            ids.iter().map(|id| (&measurement.regions[*id], &samples[id])).collect(),
        ),
    };
    let decisions: Vec<_> = groups(measurement).into_iter().map(decide).collect();
    let fitted = decisions.iter().flat_map(|decision| &decision.fitted);
    let first_calls: f64 = fitted.map(Fitted::first_calls).sum();
    let start_ns = middle(timed.map(|run| run.start_ns as f64).collect(), |&ns| ns).unwrap_or(0.0);
    Ok(Advice { measurement, variable, start_ns: start_ns + first_calls, decisions })
}

/// The useful work of each region of `profile` by the name of its kernel, or why it has no counts.
pub fn useful_work(profile: &Profile) -> BTreeMap<&str, Result<UsefulWork, &str>> {
    let narrow = |count: u128| u64::try_from(count).unwrap_or(u64::MAX);
    let counted = regions(profile, &analysis::kernels(profile)).into_iter().filter_map(|one| {
        let lanes = one.lanes?;
        let both = [&lanes.useful, &lanes.unsplit];
        let work = UsefulWork {
            instructions: narrow(analysis::total(both.map(|share| share.instructions))),
            flops: narrow(analysis::total(both.map(|share| share.all_flops()))),
            redundant_instructions: narrow(lanes.redundant.instructions),
        };
        Some((one.region.name.as_str(), Ok(work)))
    });
    let skipped = profile.skipped.iter().map(|one| (one.name.as_str(), Err(one.reason.as_str())));
    counted.chain(skipped).collect()
}

/// The sets of regions that share data, directly or through others.
fn groups(measurement: &Measurement) -> Vec<Vec<RegionId>> {
    let mut links = Table::<RegionId, Vec<RegionId>>::filled(Vec::new(), measurement.regions.len());
    for (id, region) in measurement.regions.entries() {
        links[id].extend(&region.shares_data_with);
        region.shares_data_with.iter().for_each(|&partner| links[partner].push(id));
    }
    let (mut seen, mut groups) = (BTreeSet::new(), Vec::new());
    for id in measurement.regions.ids() {
        let (mut pending, mut group) = (vec![id], Vec::new());
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                group.push(next);
                pending.extend(&links[next]);
            }
        }
        group.sort_by_key(|&id| (measurement.regions[id].source.as_ref().map(|at| at.line), id));
        groups.extend((!group.is_empty()).then_some(group));
    }
    groups
}

impl<'a> Fitted<'a> {
    fn new(regions: Vec<(&'a MeasuredRegion, &Samples)>) -> Result<Self, String> {
        let standard = regions[0].0.standard;
        let mut points = Vec::new();
        for (region, samples) in &regions {
            let own = samples.points(hosts(standard));
            if let Some(size) = samples.stayed_on_host() {
                return Err(format!(
                    "{} stayed on the host at n = {size}; take out its `if` clause or \
                     metadirective while measuring",
                    name(region)
                ));
            } else if region.standard != standard {
                return Err("OpenMP and OpenACC regions share data".into());
            } else if let (Some(why), ..limits::FEWEST_SIZES) = (&region.uncounted, own.len()) {
                return Err(format!("{} has no counts: {why}", name(region)));
            }
            points.push(own);
        }
        let is_common = |size: &u64| points.iter().all(|own| own.contains_key(size));
        let common: Vec<u64> = points[0].keys().copied().filter(is_common).collect();
        if common.len() < limits::FEWEST_SIZES {
            let sizes = counted(common.len() as u64, "size", "sizes");
            return Err(format!(
                "it was counted and timed on all sides at {sizes}, and a fit needs {}; `--resume` makes the missing runs",
                limits::FEWEST_SIZES
            ));
        }
        let sizes: Vec<f64> = common.iter().map(|&size| size as f64).collect();
        let model = |((region, _), own): (&(&'a MeasuredRegion, _), &BTreeMap<u64, _>)| {
            Model::new(region, &sizes, common.iter().map(|size| Clone::clone(&own[size])).collect())
        };
        let models = Models { each: regions.iter().zip(&points).map(model).collect(), sizes };
        let device = models.curve(Side::Device);
        let judge = |&side: &Side| {
            let host = models.curve(side);
            let judgement = Race { models: &models, host: &host, device: &device }.judge();
            (host, judgement)
        };
        Ok(Self { hosts: hosts(standard).iter().map(judge).collect(), models, device })
    }

    /// Those of the host, and then that of the device.
    fn curves(&self) -> impl Iterator<Item = &Curve> {
        self.hosts.iter().map(|(curve, _)| curve).chain([&self.device])
    }

    /// What the first calls cost on the device beyond later ones.
    fn first_calls(&self) -> f64 {
        self.models.sum(|model| model.points[0].times[&Side::Device].once)
    }

    /// The size from which one run saves `start_ns`, where there is advice to offload large sizes.
    fn repays(&self, start_ns: f64) -> Option<u64> {
        let (host, judgement) = self.hosts.first()?;
        let race = Race { models: &self.models, host, device: &self.device };
        let is_firm = matches!(judgement.verdict, Verdict::Always | Verdict::Crosses { .. });
        is_firm.then(|| race.repays(start_ns)).flatten().map(verdict::round)
    }
}

fn name(region: &MeasuredRegion) -> String {
    title(&region.name, region.source.as_ref())
}

impl Decision<'_> {
    fn title(&self) -> String {
        self.regions.iter().map(|region| name(region)).collect::<Vec<_>>().join(" and ")
    }

    fn uses_resident_data(&self) -> bool {
        self.regions.iter().any(|region| region.uses_resident_data)
    }

    /// When to offload, if the alternative is `side`.
    fn condition(&self, side: Side, variable: &str, region: &MeasuredRegion) -> Option<String> {
        let hosts = &self.fitted.as_ref().ok()?.hosts;
        let (_, judgement) = hosts.iter().find(|(curve, _)| curve.side == side)?;
        directive::condition(&judgement.verdict, variable, Language::of(region))
    }
}

impl Advice<'_> {
    /// For a terminal: the models, the measurements, the verdicts, and what to paste.
    pub fn text(&self, options: &TextOptions) -> String {
        text::render(self, options)
    }

    /// The same for programs.
    pub fn json(&self) -> String {
        json::render(self)
    }

    /// The curves of both sides with the measured points, as SVG.
    pub fn chart(&self) -> String {
        chart::render(self)
    }
}
