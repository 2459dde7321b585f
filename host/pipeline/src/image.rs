//! Chooses the PTX of one CUDA module for one device, as the driver would.

use bbprof_ptx_rw::{self as ptx, Entry, EntryFlags, EntryKind, Fatbin};

use crate::{Error, triton_ptx};

/// The PTX that stands for a module on a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DevicePtx {
    /// The PTX.
    pub text: Vec<u8>,
    /// The target of the machine code that the driver would run instead, if the module has some.
    pub machine_code: Option<String>,
}

/// The PTX of `image`, which is PTX, a cubin or a fatbin, for a device of `architecture`, as in 90.
pub fn ptx_for_device(image: &[u8], architecture: u32) -> Result<DevicePtx, Error> {
    if ptx::Module::is_ptx(image) {
        return Ok(DevicePtx { text: image.into(), machine_code: None });
    }
    if let Some(own) = ptx::cubin_architecture(image) {
        let text = triton_ptx(image).or_else(|| only_ptx(image));
        let missing = || Error::OnlyMachineCode(vec![format!("sm_{own}")]);
        return Ok(DevicePtx { text: text.ok_or_else(missing)?, machine_code: None });
    }
    let fatbin = Fatbin::parse(image)?;
    let best = |kind| {
        let fitting = fatbin.entries.iter().filter(|e| e.kind == kind && runs_on(e, architecture));
        fitting.max_by_key(|entry| (entry.architecture, entry.target()))
    };
    let cubin = best(EntryKind::Cubin);
    let text = match (best(EntryKind::Ptx), cubin) {
        (Some(entry), _) => Some(entry.contents()?.into_owned()),
        (None, Some(cubin)) => only_ptx(&cubin.contents()?),
        (None, None) => None,
    };
    let machine_code = cubin.map(Entry::target);
    let target = machine_code.clone().unwrap_or_else(|| format!("sm_{architecture}"));
    Ok(DevicePtx { text: text.ok_or(Error::OnlyMachineCode(vec![target]))?, machine_code })
}

/// A cubin that was linked from several modules cannot be made again from their PTX alone.
fn only_ptx(cubin: &[u8]) -> Option<Vec<u8>> {
    <[Vec<u8>; 1]>::try_from(ptx::cubin_ptx(cubin)).ok().map(|[text]| text)
}

fn runs_on(entry: &Entry, architecture: u32) -> bool {
    let is_for_one_family =
        entry.kind == EntryKind::Cubin || entry.flags.contains(EntryFlags::FAMILY_SPECIFIC);
    if entry.flags.contains(EntryFlags::ARCHITECTURE_SPECIFIC) {
        entry.architecture == architecture
    } else {
        entry.architecture <= architecture
            && (!is_for_one_family || entry.architecture / 10 == architecture / 10)
    }
}
