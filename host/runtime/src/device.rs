//! The devices of this machine, and the choice among them.

use bbprof_counters::Ir;
use bbprof_pipeline::Target;

use crate::{Argument, Error, Session, cuda, opencl};

/// A device, as one driver presents it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Device {
    /// Its name.
    pub name: String,
    /// The name and version of its driver.
    pub driver: String,
    /// The IRs that it loads.
    pub loads: Vec<Ir>,
    /// What it can do, in words.
    pub abilities: Vec<String>,
    /// What to instrument for.
    pub target: Target,
    pub(crate) backend: Backend,
}

#[derive(Clone, Debug)]
pub(crate) enum Backend {
    Cuda(cuda::Handle),
    OpenCl(opencl3::device::Device),
}

impl Device {
    /// Starts a session, and copies `arguments` to the device.
    pub fn open(&self, arguments: &[Argument]) -> Result<Box<dyn Session>, Error> {
        match self.backend {
            Backend::Cuda(device) => {
                Ok(Box::new(cuda::Cuda::open(device, &self.target, arguments)?))
            }
            Backend::OpenCl(device) => {
                Ok(Box::new(opencl::OpenCl::open(device, &self.target, arguments)?))
            }
        }
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.name, self.driver)
    }
}

/// What drivers this machine has.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Machine {
    /// Every device. Users name one by its position here.
    pub devices: Vec<Device>,
    /// Why a back end has no devices.
    pub missing: Vec<String>,
}

impl Machine {
    /// Asks every back end for its devices.
    pub fn survey() -> Self {
        let mut machine = Self::default();
        match cuda::devices() {
            Ok(devices) => machine.devices.extend(devices),
            Err(why) => machine.missing.push(why),
        }
        match opencl::devices() {
            Ok(devices) => machine.devices.extend(devices),
            Err(why) => machine.missing.push(why.into()),
        }
        machine
    }

    /// The first device that loads `ir`, among those whose number is `wanted` or whose name or
    /// driver contains it.
    pub fn choose(&self, ir: Ir, wanted: Option<&str>) -> Result<&Device, Error> {
        let matches = |&(number, device): &(usize, &Device)| match wanted {
            None => true,
            Some(wanted) => match wanted.parse::<usize>() {
                Ok(wanted) => wanted == number,
                Err(_) => device.to_string().to_lowercase().contains(&wanted.to_lowercase()),
            },
        };
        let named: Vec<_> = self.devices.iter().enumerate().filter(matches).collect();
        if let Some((_, device)) = named.iter().find(|(_, device)| device.loads.contains(&ir)) {
            return Ok(device);
        }
        Err(match wanted {
            Some(wanted) if named.is_empty() && !self.devices.is_empty() => {
                let all = self.devices.iter().enumerate();
                let found = all.map(|(number, device)| format!("{number}: {device}")).collect();
                Error::NoSuchDevice { wanted: wanted.into(), found }
            }
            _ => {
                let lacks = if ir == Ir::Spirv { "has no IL support" } else { "is not NVIDIA's" };
                let unfit = named.iter().map(|(_, device)| format!("{device}, which {lacks}"));
                let matters = |why: &&String| ir == Ir::Ptx || !why.contains("NVIDIA");
                let missing = self.missing.iter().filter(matters).cloned();
                Error::NoDevice { ir, found: unfit.chain(missing).collect() }
            }
        })
    }
}
