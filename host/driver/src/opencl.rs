//! The query of an OpenCL device.

use nanoserde::{DeBin, SerBin};

use crate::Usage;

const TYPE: u32 = 0x1000;
const VENDOR_ID: u32 = 0x1001;
const COMPUTE_UNITS: u32 = 0x1002;
const ADDRESS_BITS: u32 = 0x100d;
const IMAGE_SUPPORT: u32 = 0x1016;
const LOCAL_MEM_SIZE: u32 = 0x1023;
const NAME: u32 = 0x102b;
const DRIVER_VERSION: u32 = 0x102d;
const PROFILE: u32 = 0x102e;
const VERSION: u32 = 0x102f;
const EXTENSIONS: u32 = 0x1030;
const IL_VERSION: u32 = 0x105b;
const OPENCL_C_FEATURES: u32 = 0x106f;
const COMPUTE_CAPABILITY_MAJOR_NV: u32 = 0x4000;
const COMPUTE_CAPABILITY_MINOR_NV: u32 = 0x4001;

const NVIDIA: u32 = 0x10de;
const CPU: u64 = 1 << 1;
/// A `cl_name_version`: a version of 4 bytes and a name of 64.
pub const NAME_VERSION_BYTES: usize = 68;

/// What `clGetDeviceInfo` says.
#[derive(Clone, Debug, Default, SerBin, DeBin)]
pub struct OpenClDevice {
    pub name: String,
    pub driver_version: String,
    /// As in "OpenCL 3.0 PoCL".
    pub version: String,
    pub extensions: String,
    /// The optional features of OpenCL C, with spaces between them.
    pub features: String,
    pub il_versions: String,
    pub address_bits: u32,
    pub has_images: bool,
    pub is_full_profile: bool,
    pub is_cpu: bool,
    /// The local memory that counters may reckon with.
    pub local_bytes: u64,
    /// For a device that takes PTX in place of SPIR-V.
    pub architecture: Option<u32>,
    /// What the environment has its driver add to the options of every build.
    pub extra_options: String,
}

impl OpenClDevice {
    pub fn is_pocl(&self) -> bool {
        self.version.to_ascii_lowercase().contains("pocl")
    }
}

/// The form in which a device takes code with counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Spirv,
    /// NVIDIA's binaries are PTX.
    Ptx,
}

/// A device that can be asked about itself.
pub trait Query {
    /// `clGetDeviceInfo`: fills `out` unless it is empty, and gives the size of the answer.
    fn info(&self, what: u32, out: &mut [u8]) -> Option<usize>;

    /// All that decides how its code is built and counted.
    fn describe(&self) -> OpenClDevice {
        let features = bytes(self, OPENCL_C_FEATURES);
        let features = features.chunks_exact(NAME_VERSION_BYTES).map(|one| until_nul(&one[4..]));
        let wide = |what| fixed(self, what).map(u64::from_ne_bytes);
        let mut device = OpenClDevice {
            name: text(self, NAME),
            driver_version: text(self, DRIVER_VERSION),
            version: text(self, VERSION),
            extensions: text(self, EXTENSIONS),
            features: Vec::from_iter(features).join(" "),
            il_versions: text(self, IL_VERSION),
            address_bits: number(self, ADDRESS_BITS).unwrap_or(64),
            has_images: number(self, IMAGE_SUPPORT).is_some_and(|has| has != 0),
            is_full_profile: text(self, PROFILE) == "FULL_PROFILE",
            is_cpu: wide(TYPE).is_some_and(|kind| kind & CPU != 0),
            local_bytes: wide(LOCAL_MEM_SIZE).unwrap_or(0),
            architecture: self.lowered_for(),
            extra_options: String::new(),
        };
        if let Some(extra) = std::env::var_os("POCL_EXTRA_BUILD_FLAGS").filter(|_| device.is_pocl())
        {
            device.extra_options = extra.to_string_lossy().into();
        }
        device
    }

    /// What a kernel takes of it, given what its driver says of that. A CPU's private memory is its stack.
    fn usage(&self, local_bytes: u64, private_bytes: u64) -> Usage {
        let is_cpu = fixed(self, TYPE).is_some_and(|kind| u64::from_ne_bytes(kind) & CPU != 0);
        let multiprocessors = number(self, COMPUTE_UNITS).unwrap_or(0);
        Usage {
            local_bytes,
            private_bytes: if is_cpu { 0 } else { private_bytes },
            multiprocessors,
            ..Usage::default()
        }
    }

    /// How it takes code with counters, if it does.
    fn form(&self) -> Option<Form> {
        match text(self, IL_VERSION).contains("SPIR-V") {
            true => Some(Form::Spirv),
            false => (number(self, VENDOR_ID) == Some(NVIDIA)).then_some(Form::Ptx),
        }
    }

    /// Its architecture, if it takes SPIR-V only as PTX.
    fn lowered_for(&self) -> Option<u32> {
        self.form().filter(|&form| form == Form::Ptx)?;
        let major = number(self, COMPUTE_CAPABILITY_MAJOR_NV)?;
        Some(10 * major + number(self, COMPUTE_CAPABILITY_MINOR_NV)?)
    }
}

fn fixed<const N: usize>(device: &(impl Query + ?Sized), what: u32) -> Option<[u8; N]> {
    let mut answer = [0; N];
    device.info(what, &mut answer).map(|_| answer)
}

fn number(device: &(impl Query + ?Sized), what: u32) -> Option<u32> {
    fixed(device, what).map(u32::from_ne_bytes)
}

fn bytes(device: &(impl Query + ?Sized), what: u32) -> Vec<u8> {
    let mut answer = vec![0; device.info(what, &mut []).unwrap_or(0)];
    device.info(what, &mut answer).map_or_else(Vec::new, |_| answer)
}

fn text(device: &(impl Query + ?Sized), what: u32) -> String {
    until_nul(&bytes(device, what))
}

/// The C string that `bytes` start with.
pub fn until_nul(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}
