//! Requests and replies, and how they travel.

use std::ffi::CStr;
use std::io::{self, Read, Write};

use nanoserde::{DeBin, SerBin};

use crate::{
    BuildInput, Configuration, DescribedShader, Device, KernelKey, Obstacle, OpenClDevice,
    Prepared, Probe, Ptx, Reason, RegionTimer, Report, Round, ShaderInput, Source, VulkanDevice,
    WhichPlacement,
};

/// The environment variable that holds the socket's path. Without it the library does nothing.
pub const SOCKET: &CStr = c"BBPROF_SOCKET";

/// What the library asks. Any request may be `Refused`.
#[derive(Debug, SerBin, DeBin)]
pub enum Request {
    /// Opens the connection that a process reports over, again if it has a `number`. Gets
    /// `Settings`.
    Hello { process: u32, number: Option<u32> },
    /// OpenCL calls go to this library, which was loaded ahead of ours. Gets `Done`.
    Overtaken { library: String },
    /// Gets `Done`.
    Report(Report),
    /// The process opens its first capture window, so what it launched before is dropped. Gets `Done`.
    FirstWindow { number: Option<u32> },
    /// All that ran has been reported. Gets `Done`.
    Goodbye,
    /// Gets `Done` if the user wants counts of any of these kernels.
    Wants { kernels: Vec<String> },
    /// Gets `Prepared`. Equal code of two configurations is counted apart.
    Prepare {
        input: BuildInput,
        device: Device,
        placement: WhichPlacement,
        configuration: Configuration,
    },
    /// The driver compiles counted code for as long as this connection stays open. Gets nothing.
    Compiling,
    /// Gets `Shader`. It comes with its device, or with the reason that it cannot be counted.
    Shader { shader: ShaderInput, device: Option<VulkanDevice>, refusal: Option<Reason> },
    /// Gets the `Text` with its includes in place, since they may not last until it is compiled.
    Expand { source: Source, device: OpenClDevice },
    /// What a `Probe` with these options wrote, or why it did not run. Gets `Done`.
    Probed { device: OpenClDevice, options: String, written: Vec<u8>, failure: Option<Reason> },
    /// Gets the `Ptx` of a fatbin, a cubin or PTX, for a device of this architecture and the `others`.
    Unpack { image: Vec<u8>, architecture: u32, others: Vec<u32> },
    /// Gets the `Text` of SPIR-V as PTX for NVIDIA's OpenCL, without counters.
    Lower { code: Vec<u8>, constants: Vec<(u32, Vec<u8>)>, architecture: u32 },
    /// The application has read `binary`, and may load it in a later run. Gets `Done`.
    Remember { binary: Vec<u8>, input: BuildInput },
    /// Refused if the application should build `binary` again, since bbprof has not seen it built
    /// and it comes from a cache that mends itself. Gets `Done` otherwise.
    Loading { binary: Vec<u8> },
    /// Gets its `MemoryArguments` if it is to be tried now, or else `Done`. Here and in the next
    /// two, a refusal means that it must run as the original.
    Verify(KernelKey),
    /// All its trials so far, each of so many work-items. Gets `AnotherRound` or `Done`.
    Judge { kernel: KernelKey, work_items: u64, rounds: Vec<Round> },
    /// It could not be tried. Gets `Done`.
    Unverified { kernel: KernelKey, obstacle: Obstacle },
}

/// What `bbprof run` answers.
#[derive(Debug, SerBin, DeBin)]
pub enum Reply {
    Done,
    Refused(Reason),
    Settings(Settings),
    Prepared(Prepared),
    Shader(DescribedShader),
    /// To `Prepare` or `Expand`: run this, send `Probed`, and ask again.
    Probe(Probe),
    Text(Vec<u8>),
    Ptx(Ptx),
    /// The indexes of the arguments that are buffers or images.
    MemoryArguments(Vec<u32>),
    AnotherRound,
}

/// What the user chose, as far as the library acts on it.
#[derive(Clone, Debug, Default, SerBin, DeBin)]
pub struct Settings {
    /// Report each launch alone, while the timeline has room.
    pub per_launch: bool,
    /// Modules can record addresses.
    pub memory: bool,
    /// Load no counters. `Wants` and `Prepare` are refused, with the reason.
    pub time_only: bool,
    /// Compare each OpenCL kernel with its original, before its first launch.
    pub verify: bool,
    /// Let NVIDIA's OpenCL devices take SPIR-V.
    pub provide_il: bool,
    /// Time OpenMP and OpenACC directives, and watch nothing else. Goes with `time_only`.
    pub region_timer: Option<RegionTimer>,
    /// Take the call stack of each launch.
    pub stacks: bool,
    /// Record only while a range of this name is open.
    pub capture: Option<String>,
    /// Let the application's own calls open and close the capture window.
    pub follows_capture_calls: bool,
    /// How many launches of the window to leave out, and the most to record after those.
    pub skip_launches: u64,
    pub max_launches: Option<u64>,
    /// The most callers that one process tells apart.
    pub callers: u64,
    /// The most launches that one process puts on the timeline.
    pub timeline: u64,
    /// Tells the process from others, and names its file for [`in_flight`](crate::in_flight).
    pub process_number: Option<u32>,
}

/// `message` as bytes.
pub fn encode(message: &impl SerBin) -> Vec<u8> {
    message.serialize_bin()
}

/// The inverse of [`encode`].
pub fn decode<T: DeBin>(bytes: &[u8]) -> io::Result<T> {
    T::deserialize_bin(bytes).map_err(|_| io::ErrorKind::InvalidData.into())
}

/// Writes `message`, after its length.
pub fn send(out: &mut impl Write, message: &impl SerBin) -> io::Result<()> {
    let bytes = encode(message);
    out.write_all(&(bytes.len() as u64).to_le_bytes())?;
    out.write_all(&bytes)
}

/// Reads one message, whole or not at all.
pub fn receive<T: DeBin>(from: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    let (length, mut bytes) = (u64::from_le_bytes(length), Vec::new());
    if from.take(length).read_to_end(&mut bytes)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    decode(&bytes)
}
