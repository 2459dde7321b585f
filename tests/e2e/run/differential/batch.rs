//! Runs many jobs in one process, since a driver is slow to start, and judges each.

use std::collections::BTreeMap;

use bbprof_counters::{KernelProfile, Map, Operation, Profile};
use bbprof_tests::kit::forget_warps;
use bbprof_tests::tools;

use super::{Job, Setting};
use crate::run::Apps;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Plain,
    /// Under `bbprof run`, with these options.
    Run(&'static str),
    /// Through `spv-instrument` with no flags.
    OwnHost,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// The driver gets it wrong without counters.
    SetAside,
    Skipped(String),
    Died,
    ChangedResult,
    WrongCount,
}

/// What was not right, by the name of the job, with the way in which it ran.
pub(super) type Faults = BTreeMap<String, Vec<(String, Verdict)>>;

pub(super) struct Batch {
    apps: Apps,
    setting: Setting,
    faults: Faults,
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Batch {
    pub(super) fn judge(setting: Setting, jobs: &[Job]) -> Faults {
        let mut batch = Self { apps: Apps::on(setting.runtime), setting, faults: Faults::new() };
        batch.apps.run("cc -Iinclude jobs.c -o jobs lib/libOpenCL.so.1");
        jobs.iter().for_each(|job| batch.write(job));
        let jobs = batch.run(Way::Plain, jobs.iter().collect());

        let mut oracle = BTreeMap::new();
        for way in ["--placement every-block", "--placement tuned", "--detail memory"]
            .map(Way::Run)
            .into_iter()
            .chain([Way::OwnHost])
        {
            if jobs.is_empty() || way == Way::OwnHost && !setting.is_spirv {
                continue;
            }
            let finished = batch.run(way, jobs.clone());
            let shared = (way != Way::OwnHost).then(|| batch.apps.profile());
            for job in finished {
                let own = shared.is_none().then(|| batch.decode(job));
                let profile = shared.as_ref().or(own.as_ref()).unwrap();
                if let Some(skipped) = profile.skipped.iter().find(|one| one.name == job.name) {
                    batch.note(job, way, Verdict::Skipped(skipped.reason.clone()));
                    continue;
                }
                let counted = profile.kernels.iter().find(|kernel| kernel.name == job.name);
                let is_right = counted.is_some_and(|kernel| {
                    let mut kernel = kernel.clone();
                    forget_warps(&mut kernel);
                    let first = oracle.entry(&job.name).or_insert_with(|| kernel.functions.clone());
                    *first == kernel.functions && has_right_counts(job, profile, &kernel)
                });
                if !is_right {
                    batch.note(job, way, Verdict::WrongCount);
                }
            }
        }
        batch.faults
    }

    fn note(&mut self, job: &Job, way: Way, verdict: Verdict) {
        let verdict = if way == Way::Plain { Verdict::SetAside } else { verdict };
        self.faults.entry(job.name.clone()).or_default().push((format!("{way:?}"), verdict));
    }

    fn write(&self, Job { name, source, before, .. }: &Job) {
        self.apps.write(&format!("{name}.cl"), source);
        self.apps.write(&format!("{name}.in"), bytes(before));
        if self.setting.is_spirv {
            let [source, module] =
                ["cl", "spv"].map(|end| self.apps.path(&format!("{name}.{end}")));
            let level = if self.setting.is_optimised { "-O2" } else { "-O0" };
            // Without a module, the job dies in the plain run and is set aside.
            if tools::compile(&source, &[level, "--spirv-max-version=1.4"], &module).is_ok() {
                self.apps.run(&format!("spv-instrument {name}.spv"));
            }
        }
    }

    /// Returns the jobs that gave the right result. The last process runs no job that dies.
    fn run<'a>(&mut self, way: Way, mut jobs: Vec<&'a Job>) -> Vec<&'a Job> {
        loop {
            let out = |job: &Job| self.apps.path(&format!("{}.out", job.name));
            jobs.iter().for_each(|job| _ = std::fs::remove_file(out(job)));
            let mut command = self.apps.command(&match way {
                Way::Run(options) => format!("bbprof run {options} -- ./jobs"),
                Way::Plain | Way::OwnHost => "./jobs".into(),
            });
            let ended = command.args(jobs.iter().map(|job| self.argument(way, job))).output();
            let Some(at) = jobs.iter().position(|job| !out(job).exists()) else {
                // A kernel that is miscompiled may have spoilt the heap.
                assert!(way == Way::Plain || ended.as_ref().unwrap().status.success(), "{ended:?}");
                break;
            };
            self.note(jobs.remove(at), way, Verdict::Died);
        }
        let is_right =
            |job: &&Job| self.apps.read(&format!("{}.out", job.name)) == bytes(&job.after);
        let (right, wrong): (Vec<_>, Vec<_>) = jobs.into_iter().partition(is_right);
        wrong.into_iter().for_each(|job| self.note(job, way, Verdict::ChangedResult));
        right
    }

    fn argument(&self, way: Way, job: &Job) -> String {
        let Job { name, n, range, .. } = job;
        let (ending, counter_bytes) = match way {
            Way::OwnHost => ("instrumented.spv", self.map(job).counter_bytes),
            _ => (if self.setting.is_spirv { "spv" } else { "cl" }, 0),
        };
        let global = [0, 1, 2].map(|axis| range.local[axis] * range.groups[axis]);
        let sizes = [global, range.local, range.offset].concat();
        let sizes = Vec::from_iter(sizes.iter().map(u32::to_string)).join(" ");
        let is_as_given = self.setting.is_optimised || self.setting.is_spirv;
        let options = if is_as_given { "" } else { "-cl-opt-disable" };
        format!("{name} {name}.{ending} {n} {counter_bytes} {} {sizes} {options}", range.dimensions)
    }

    fn map(&self, job: &Job) -> Map {
        Map::from_json(&self.apps.read(&format!("{}.instrumented.spv.map.json", job.name))).unwrap()
    }

    fn decode(&self, job: &Job) -> Profile {
        let (map, counters) = (self.map(job), self.apps.read(&format!("{}.counters", job.name)));
        map.decode_each(&counters).unwrap_or_default().into_profile(&map)
    }
}

fn has_right_counts(job: &Job, profile: &Profile, kernel: &KernelProfile) -> bool {
    let listing = &profile.modules[kernel.module].listing;
    let mut runs = Vec::new();
    for counts in &kernel.functions {
        for (id, block) in listing.functions[counts.function].blocks.entries() {
            let operations = block.instructions.iter().map(|i| &listing.operations[i.operation]);
            runs.extend(operations.map(|operation| (operation, counts.blocks[id])));
        }
    }
    let total = |is_kind: fn(&Operation) -> bool| -> u64 {
        runs.iter().filter(|(operation, _)| is_kind(operation)).map(|(_, count)| count).sum()
    };
    (kernel.launches, kernel.work_items) == (1, job.range.items().into())
        && job.counts.iter().all(|&(is_kind, expected)| total(is_kind) == expected)
}
