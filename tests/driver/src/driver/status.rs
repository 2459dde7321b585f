//! `CUresult`

use std::ffi::{CStr, c_int};

use crate::error::Fault;

pub(crate) type Result<T> = std::result::Result<T, Status>;

macro_rules! statuses {
    ($($variant:ident = $code:literal, $name:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Status {
            $($variant = $code,)*
        }

        impl Status {
            pub(crate) fn name(code: c_int) -> Option<&'static CStr> {
                match code {
                    0 => Some(c"CUDA_SUCCESS"),
                    $($code => Some($name),)*
                    _ => None,
                }
            }
        }
    };
}

statuses! {
    InvalidValue = 1, c"CUDA_ERROR_INVALID_VALUE";
    OutOfMemory = 2, c"CUDA_ERROR_OUT_OF_MEMORY";
    NotInitialised = 3, c"CUDA_ERROR_NOT_INITIALIZED";
    NoDevice = 100, c"CUDA_ERROR_NO_DEVICE";
    InvalidDevice = 101, c"CUDA_ERROR_INVALID_DEVICE";
    InvalidContext = 201, c"CUDA_ERROR_INVALID_CONTEXT";
    InvalidPtx = 218, c"CUDA_ERROR_INVALID_PTX";
    FileNotFound = 301, c"CUDA_ERROR_FILE_NOT_FOUND";
    InvalidHandle = 400, c"CUDA_ERROR_INVALID_HANDLE";
    IllegalState = 401, c"CUDA_ERROR_ILLEGAL_STATE";
    NotFound = 500, c"CUDA_ERROR_NOT_FOUND";
    NotReady = 600, c"CUDA_ERROR_NOT_READY";
    IllegalAddress = 700, c"CUDA_ERROR_ILLEGAL_ADDRESS";
    Timeout = 702, c"CUDA_ERROR_LAUNCH_TIMEOUT";
    StackError = 714, c"CUDA_ERROR_HARDWARE_STACK_ERROR";
    IllegalInstruction = 715, c"CUDA_ERROR_ILLEGAL_INSTRUCTION";
    MisalignedAddress = 716, c"CUDA_ERROR_MISALIGNED_ADDRESS";
    InvalidTarget = 718, c"CUDA_ERROR_INVALID_PC";
    LaunchFailed = 719, c"CUDA_ERROR_LAUNCH_FAILED";
    TooManyBlocks = 720, c"CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE";
    UnsupportedInCapture = 900, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED";
    CaptureInvalidated = 901, c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED";
    ImplicitInCapture = 906, c"CUDA_ERROR_STREAM_CAPTURE_IMPLICIT";
    CapturedEvent = 907, c"CUDA_ERROR_CAPTURED_EVENT";
}

impl Status {
    /// There is none for what a GPU would have run.
    pub(super) fn of(fault: &Fault) -> Option<Self> {
        Some(match fault {
            Fault::UnknownInstruction(_) | Fault::UnknownConversion(_) => return None,
            Fault::OutOfBounds { .. } | Fault::Free(_) => Self::IllegalAddress,
            Fault::Misaligned { .. } => Self::MisalignedAddress,
            Fault::Trap => Self::LaunchFailed,
            Fault::Target(_) | Fault::Signature(_) => Self::InvalidTarget,
            Fault::StackOverflow => Self::StackError,
            Fault::NotAMember { .. } | Fault::Barrier(_) => Self::IllegalInstruction,
            Fault::Deadlock | Fault::Endless => Self::Timeout,
        })
    }
}
