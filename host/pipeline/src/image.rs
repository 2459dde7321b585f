//! Chooses the PTX of one CUDA module for its devices, as the driver would.

use bbprof_ptx_rw::{self as ptx, Entry, EntryFlags, EntryKind, Fatbin, Symbols};

use crate::{Error, triton_ptx};

/// The PTX that stands for a module on a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DevicePtx {
    /// The PTX.
    pub text: Vec<u8>,
    /// The target of the machine code that the driver would run instead, if the module has some.
    pub machine_code: Option<String>,
    /// The options that ptxas is to get, unless none of them matters.
    pub compiler_options: String,
    /// What the code that the driver would run defines, and this PTX does not.
    pub missing: Symbols,
}

/// The PTX of `image`, which is PTX, a cubin or a fatbin, for a device of `architecture`, as in 90.
pub fn ptx_for_device(image: &[u8], architecture: u32) -> Result<DevicePtx, Error> {
    ptx_for_devices(image, architecture, &[])
}

/// The same for a module that devices of the `others` may run too.
pub fn ptx_for_devices(
    image: &[u8],
    architecture: u32,
    others: &[u32],
) -> Result<DevicePtx, Error> {
    if ptx::Module::is_ptx(image) {
        return DevicePtx::new(image.into(), String::new(), &[]);
    }
    if let Some(own) = ptx::cubin_architecture(image) {
        let text = triton_ptx(image).or_else(|| only_ptx(image));
        let text = text.ok_or_else(|| Error::OnlyMachineCode(vec![format!("sm_{own}")]))?;
        return DevicePtx::of_cubin(image, text);
    }
    let fatbin = Fatbin::parse(image)?;
    let best = |kind, devices: &[u32]| {
        let fits =
            |entry: &&Entry| entry.kind == kind && devices.iter().all(|&one| runs_on(entry, one));
        fatbin.entries.iter().filter(fits).max_by_key(|entry| (entry.architecture, entry.target()))
    };
    let native = |device| best(EntryKind::Cubin, &[device]).or(best(EntryKind::Ptx, &[device]));
    let served = others.iter().copied().filter(|&other| native(other).is_some());
    let devices = Vec::from_iter(served.chain([architecture]));
    let machine_code = best(EntryKind::Cubin, &[architecture]).map(Entry::target);
    let none = || {
        let lacking = devices.iter().rfind(|&&one| best(EntryKind::Ptx, &[one]).is_none());
        let device = lacking.copied().unwrap_or(architecture);
        Error::OnlyMachineCode(vec![native(device).map_or(format!("sm_{device}"), Entry::target)])
    };
    let chosen =
        best(EntryKind::Ptx, &devices).or(best(EntryKind::Cubin, &devices)).ok_or_else(none)?;
    let contents = chosen.contents()?;
    let (text, options) = match chosen.kind {
        EntryKind::Ptx => (contents.into_owned(), chosen.compiler_options()),
        _ => (only_ptx(&contents).ok_or_else(none)?, ptx::cubin_options(&contents)),
    };
    let mut natives = Vec::new();
    for entry in devices.iter().filter_map(|&device| native(device)) {
        match entry.kind {
            EntryKind::Ptx if std::ptr::eq(entry, chosen) => {}
            EntryKind::Ptx => {
                natives.push(Symbols::of_ptx(&ptx::Module::parse(&entry.contents()?)?))
            }
            _ => natives.push(Symbols::of_cubin(&entry.contents()?)),
        }
    }
    Ok(DevicePtx { machine_code, ..DevicePtx::new(text, options, &natives)? })
}

impl DevicePtx {
    /// For a `cubin` that is known to have been compiled from `text`.
    pub fn of_cubin(cubin: &[u8], text: Vec<u8>) -> Result<Self, Error> {
        Self::new(text, ptx::cubin_options(cubin), &[Symbols::of_cubin(cubin)])
    }

    /// `natives` are the symbols of the code that would run in place of `text`.
    fn new(text: Vec<u8>, mut options: String, natives: &[Symbols]) -> Result<Self, Error> {
        const IDLE: [&str; 6] =
            ["-c", "--compile-only", "-lineinfo", "--generate-line-info", "-v", "-w"];
        if options.split_whitespace().all(|option| IDLE.contains(&option)) {
            options.clear();
        }
        let mut missing = Symbols::default();
        if !natives.is_empty() {
            let own = Symbols::of_ptx(&ptx::Module::parse(&text)?);
            natives.iter().for_each(|native| missing.add_difference(native, &own));
        }
        Ok(Self { text, machine_code: None, compiler_options: options, missing })
    }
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
