//! Decides, for each set of regions that share data, whether to offload it.

use std::collections::{BTreeMap, BTreeSet};

use bbprof_analysis::Error;
use bbprof_analysis::names::title;
use bbprof_counters::{MeasuredRegion, Measurement, RegionId, Side, Table, limits};
use bbprof_text::units::counted;

use crate::directive::{self, Language};
use crate::model::{Curve, Model, Models};
use crate::samples::{self, Samples, hosts, middle};
use crate::verdict::{self, Curves, Judgement, Verdict};

/// For each region of a program, whether to offload it, and from what size.
pub struct Advice<'a> {
    pub(crate) measurement: &'a Measurement,
    /// What the program calls the size.
    pub(crate) variable: &'a str,
    /// What the device costs once in each process, in nanoseconds.
    pub(crate) start_ns: f64,
    pub(crate) decisions: Vec<Decision<'a>>,
}

/// Regions that share data on the device, and so have to run on the same side.
pub(crate) struct Decision<'a> {
    pub(crate) regions: Vec<&'a MeasuredRegion>,
    /// Or why there are none.
    pub(crate) fitted: Result<Fitted<'a>, Unfitted>,
}

pub(crate) struct Fitted<'a> {
    pub(crate) models: Models<'a>,
    pub(crate) device: Curve,
    /// Each way to run on the host, with how the device does against it.
    pub(crate) hosts: Vec<(Curve, Judgement)>,
}

/// Why some regions have no models.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unfitted {
    #[error(
        "{region} stayed on the host at n = {size}; take out its `if` clause or metadirective \
         while measuring"
    )]
    StayedOnHost { region: String, size: u64 },
    #[error("OpenMP and OpenACC regions share data")]
    MixedStandards,
    #[error("{region} has no counts: {why}")]
    Uncounted { region: String, why: String },
    #[error(
        "it was counted and timed on all sides at {sizes}, and a fit needs {fewest}; `--resume` \
         makes the missing runs",
        sizes = counted(*.0 as u64, "size", "sizes"),
        fewest = limits::FEWEST_SIZES
    )]
    TooFewSizes(usize),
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
    fn new(regions: Vec<(&'a MeasuredRegion, &Samples)>) -> Result<Self, Unfitted> {
        let standard = regions[0].0.standard;
        let mut points = Vec::new();
        for (region, samples) in &regions {
            let own = samples.points(hosts(standard));
            if let Some(size) = samples.stayed_on_host() {
                return Err(Unfitted::StayedOnHost { region: name(region), size });
            } else if region.standard != standard {
                return Err(Unfitted::MixedStandards);
            } else if let (Some(why), ..limits::FEWEST_SIZES) = (&region.uncounted, own.len()) {
                return Err(Unfitted::Uncounted { region: name(region), why: why.clone() });
            }
            points.push(own);
        }
        let is_common = |size: &u64| points.iter().all(|own| own.contains_key(size));
        let common: Vec<u64> = points[0].keys().copied().filter(is_common).collect();
        if common.len() < limits::FEWEST_SIZES {
            return Err(Unfitted::TooFewSizes(common.len()));
        }
        let sizes: Vec<f64> = common.iter().map(|&size| size as f64).collect();
        let model = |((region, _), own): (&(&'a MeasuredRegion, _), &BTreeMap<u64, _>)| {
            Model::new(region, &sizes, common.iter().map(|size| Clone::clone(&own[size])).collect())
        };
        let models = Models { each: regions.iter().zip(&points).map(model).collect(), sizes };
        let device = models.curve(Side::Device);
        let judge = |&side: &Side| {
            let host = models.curve(side);
            let judgement = Curves { models: &models, host: &host, device: &device }.judge();
            (host, judgement)
        };
        Ok(Self { hosts: hosts(standard).iter().map(judge).collect(), models, device })
    }

    /// Those of the host, and then that of the device.
    pub(crate) fn curves(&self) -> impl Iterator<Item = &Curve> {
        self.hosts.iter().map(|(curve, _)| curve).chain([&self.device])
    }

    /// What the first calls cost on the device beyond later ones.
    fn first_calls(&self) -> f64 {
        self.models.sum(|model| model.points[0].times[&Side::Device].once)
    }

    /// The size from which one run saves `start_ns`, where there is advice to offload large sizes.
    pub(crate) fn repays(&self, start_ns: f64) -> Option<u64> {
        let (host, judgement) = self.hosts.first()?;
        let curves = Curves { models: &self.models, host, device: &self.device };
        let is_firm = matches!(judgement.verdict, Verdict::Always | Verdict::Crosses { .. });
        is_firm.then(|| curves.repays(start_ns)).flatten().map(verdict::round)
    }
}

pub(crate) fn name(region: &MeasuredRegion) -> String {
    title(&region.name, region.source.as_ref())
}

impl Decision<'_> {
    pub(crate) fn title(&self) -> String {
        self.regions.iter().map(|region| name(region)).collect::<Vec<_>>().join(" and ")
    }

    pub(crate) fn uses_resident_data(&self) -> bool {
        self.regions.iter().any(|region| region.uses_resident_data)
    }

    /// When to offload, if the alternative is `side`.
    pub(crate) fn condition(
        &self,
        side: Side,
        variable: &str,
        region: &MeasuredRegion,
    ) -> Option<String> {
        let hosts = &self.fitted.as_ref().ok()?.hosts;
        let (_, judgement) = hosts.iter().find(|(curve, _)| curve.side == side)?;
        directive::condition(&judgement.verdict, variable, Language::of(region))
    }
}
