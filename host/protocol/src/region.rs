//! What the regions of an OpenMP or OpenACC program did.

use nanoserde::{DeBin, SerBin};

/// Where `bbprof advise` has regions run, to time them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum RegionTimer {
    /// Wherever the program's runtime puts them.
    Libgomp,
    /// On the program's own host threads, as if they were not target regions.
    Inline,
}

/// Tells a region from the others, in every run of a program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerBin, DeBin)]
pub enum RegionKey {
    /// By its host version: an ELF file, and an address as that file has it.
    Function { path: Vec<u8>, address: u64 },
    /// By its kernel, which was launched after the directive had returned.
    Kernel(String),
    /// By its directive, in a program of `bbprof cc`, with all kernels that it may launch.
    Directive { file: String, line: u32, kernels: Vec<String> },
}

/// What was spent since the last report, on a region and on the data directives around it.
#[derive(Clone, Copy, Debug, Default, SerBin, DeBin)]
pub struct Cost {
    pub launches: u64,
    pub to_device: u64,
    pub to_host: u64,
    pub total_ns: u64,
    /// The part of that from each launch to its end. Only a [`RegionTimer`] measures it.
    pub kernel_ns: u64,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, more: Self) {
        self.launches += more.launches;
        self.to_device += more.to_device;
        self.to_host += more.to_host;
        self.total_ns += more.total_ns;
        self.kernel_ns += more.kernel_ns;
    }
}

/// What one region did since the last report.
#[derive(Clone, Debug, Default, SerBin, DeBin)]
pub struct RegionTotals {
    /// The kernel that it launched.
    pub kernel: Option<String>,
    pub is_openacc: bool,
    pub calls: u64,
    /// The calls that launched nothing, and were not deferred.
    pub host_calls: u64,
    pub cost: Cost,
    /// How much longer its first call took than its second.
    pub warm_up: Cost,
    /// For each time that it ran while data stayed on the device, the first region that did.
    pub partners: Vec<RegionKey>,
}

impl RegionTotals {
    /// Adds a later report, or that of another process.
    pub fn add(&mut self, more: Self) {
        self.kernel = self.kernel.take().or(more.kernel);
        self.is_openacc |= more.is_openacc;
        self.calls += more.calls;
        self.host_calls += more.host_calls;
        self.cost += more.cost;
        self.warm_up += more.warm_up;
        self.partners.extend(more.partners);
        self.partners.sort();
        self.partners.dedup();
    }
}

/// What the runtime of the directives was asked to do.
#[derive(Debug, Default, SerBin, DeBin)]
pub struct Offload {
    pub regions: Vec<(RegionKey, RegionTotals)>,
    /// How long the device took to start. Only a [`RegionTimer`] measures it.
    pub start_ns: u64,
    /// Why regions ran on the host, if any did.
    pub fallback: Option<String>,
}
