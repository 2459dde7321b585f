//! Makes regions of what the library saw of the directives, named from the program's own tables.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bbprof_counters::{Profile, Region, SourceLine, Standard, Times, Transfers};
use bbprof_protocol::{Cost, Offload, RegionKey, RegionTotals};
use object::{Object, ObjectSymbol};

use super::symbols::{Elf, Lines, with_tables};

/// What the directives did, in all processes of a run.
#[derive(Debug, Default)]
pub struct Offloads {
    regions: BTreeMap<RegionKey, RegionTotals>,
    start_ns: u64,
    fallback: Option<String>,
}

/// One OpenMP or OpenACC region in one run.
#[derive(Debug)]
#[non_exhaustive]
pub struct RegionRun {
    /// Its host function, as `app+0x1a40`, or its line: the same on the host and on the device.
    pub site: String,
    /// What a profile says of it.
    pub region: Region,
    /// How often its directive was reached. Launches that `nowait` deferred are listed apart, with
    /// 0.
    pub calls: u64,
    /// Its time, with that of the data directives around it.
    pub time: Times,
    /// How much longer its first call took than its second.
    pub warm_up: Times,
}

impl Offloads {
    pub(super) fn add(&mut self, report: Offload) {
        for (key, totals) in report.regions {
            self.regions.entry(key).or_default().add(totals);
        }
        self.start_ns = self.start_ns.max(report.start_ns);
        self.fallback = self.fallback.take().or(report.fallback);
    }

    /// The regions, in the order of their addresses.
    pub fn regions(&self) -> Vec<RegionRun> {
        let mut addresses = BTreeMap::<&[u8], Vec<u64>>::new();
        for key in self.regions.keys() {
            if let RegionKey::Function { path, address } = key {
                addresses.entry(path).or_default().push(*address);
            }
        }
        let mut facts = addresses.iter().flat_map(|(path, all)| look_up(as_path(path), all));
        let has_launched = self.regions.values().any(|totals| totals.cost.launches > 0);
        let mut all = BTreeMap::<&RegionKey, RegionRun>::new();
        // Functions sort first, and in the order of `facts`.
        for (key, totals) in &self.regions {
            let (symbol, source) = facts.next().unwrap_or_default();
            let mut region = Region::default();
            region.name = totals.kernel.clone().or(symbol).unwrap_or_else(|| site(key));
            region.standard = if totals.is_openacc { Standard::OpenAcc } else { Standard::OpenMp };
            region.source = source;
            if let RegionKey::Directive { file, line, kernels } = key {
                region.source = Some(SourceLine { file: file.clone(), line: *line });
                region.kernels.clone_from(kernels);
                region.name = match &kernels[..] {
                    [] => region.name,
                    [only] => only.clone(),
                    [first, others @ ..] => format!("{first}+{}", others.len()),
                };
            }
            region.launches = totals.cost.launches;
            region.host_runs = if has_launched { totals.host_calls } else { totals.calls };
            region.transfers =
                Transfers { to_device: totals.cost.to_device, to_host: totals.cost.to_host };
            region.uses_resident_data = !totals.partners.is_empty();
            let times = |cost: Cost| Times { total_ns: cost.total_ns, kernel_ns: cost.kernel_ns };
            let (time, warm_up) = (times(totals.cost), times(totals.warm_up));
            all.insert(
                key,
                RegionRun { site: site(key), region, calls: totals.calls, time, warm_up },
            );
        }
        let names: BTreeMap<_, _> =
            all.iter().map(|(&key, s)| (key, s.region.name.clone())).collect();
        for (RegionRun { region, .. }, totals) in all.values_mut().zip(self.regions.values()) {
            let partners = totals.partners.iter().filter_map(|key| names.get(key));
            region.shares_data_with = partners.filter(|&n| *n != region.name).cloned().collect();
        }
        all.into_values().collect()
    }

    /// How long the device took to start, if regions were timed.
    pub fn start_ns(&self) -> u64 {
        self.start_ns
    }

    /// Why regions ran on the host.
    pub fn fallback(&self) -> &str {
        self.fallback.as_deref().unwrap_or("its runtime did not say why")
    }

    /// Gives `profile` its regions, and each of them its counts.
    pub(super) fn add_to(&self, profile: &mut Profile) {
        let mut more = Profile::default();
        more.regions = self.regions().into_iter().map(|seen| seen.region).collect();
        profile.merge(more);
        profile.notes.extend(self.note(&profile.regions));
        bbprof_analysis::credit_regions(profile);
    }

    /// Says that some of `regions` fell back to the host, if any did.
    fn note(&self, regions: &[Region]) -> Option<String> {
        let what = match regions.iter().filter(|region| region.host_runs > 0).count() {
            0 => return None,
            _ if regions.iter().all(|region| region.launches == 0) => "The program".into(),
            1 => "One region".into(),
            several => format!("{several} regions"),
        };
        Some(format!(
            "{what} fell back to the host, where nothing is counted: {}.",
            self.fallback()
        ))
    }
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn site(key: &RegionKey) -> String {
    match key {
        RegionKey::Function { path, address } => {
            format!("{}+{address:#x}", as_path(path).file_name().unwrap_or_default().display())
        }
        RegionKey::Kernel(name) => name.clone(),
        RegionKey::Directive { file, line, .. } => format!("{file}:{line}"),
    }
}

/// The name that a function has in PTX, and its first line, which for a region is the directive's.
type Facts = (Option<String>, Option<SourceLine>);

/// What the ELF file at `path` says of the function at each of `addresses`.
fn look_up(path: &Path, addresses: &[u64]) -> Vec<Facts> {
    let read = |elf: &Elf, lines: Option<&Lines>| {
        let named =
            elf.symbols().filter_map(|symbol| Some((symbol.address(), symbol.name().ok()?)));
        let symbols: BTreeMap<_, _> =
            named.filter(|(_, name)| name.contains("._omp_fn.")).collect();
        let line = |address| {
            let found = lines?.find_location(address).ok()??;
            Some(SourceLine { file: found.file?.into(), line: found.line? })
        };
        let facts = |at: &u64| (symbols.get(at).map(|name| name.replace('.', "$")), line(*at));
        addresses.iter().map(facts).collect()
    };
    with_tables(path, read).unwrap_or_else(|| vec![Facts::default(); addresses.len()])
}
