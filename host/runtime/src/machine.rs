//! The devices of this machine, and the choice among them.

use std::sync::Mutex;

use bbprof_counters::Ir;

use crate::device::Device;
use crate::error::Error;
use crate::{cuda, opencl};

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
        // Not every OpenCL loader can be started by two threads at once.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        let mut machine = Self::default();
        match cuda::devices() {
            Ok(devices) => machine.devices.extend(devices),
            Err(why) => machine.missing.push(why.to_string()),
        }
        match opencl::devices() {
            Ok(devices) => machine.devices.extend(devices),
            Err(why) => machine.missing.push(why.to_string()),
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
