//! Reasons to skip a kernel, and how they enter a profile.

use bbprof_counters::{Ir, Skipped};
use bbprof_protocol::{Reason, SkipCode};

/// The entry of a kernel that was launched so often without counts.
pub(crate) fn skipped(name: &str, launches: u64, reason: &Reason) -> Skipped {
    macro_rules! same_name {
        ($($code:ident)*) => {
            match reason.code { $(SkipCode::$code => bbprof_counters::SkipCode::$code,)* }
        };
    }
    let code = same_name!(
        NoPtx NotSelected Excluded TimeOnly FailedCheck ChangedResult UnreproducibleMacro
        RebuildFailed ToolMissing UnknownBinary Unseen ClosedLibrary UnsupportedDevice
        UnsupportedCode DriverRefused ResourceLimit LaunchFailed NoCounts Internal
    );
    Skipped::with_code(name, launches, code, &reason.text)
}

pub(crate) fn time_only() -> Reason {
    SkipCode::TimeOnly.because("run with --time-only")
}

/// For counters that do not fit their map.
pub(crate) fn stray() -> Reason {
    SkipCode::FailedCheck.because(
        "its counters do not add up: a kernel wrote outside its buffers, or did something else \
         that is undefined",
    )
}

pub(crate) fn not_ptx() -> Reason {
    SkipCode::NoPtx.because("it is not PTX")
}

/// For a kernel that the PTX of its module lacks.
pub(crate) fn only_machine_code() -> Reason {
    SkipCode::NoPtx.because(
        "its module has it as machine code and not as PTX; add `-gencode \
         arch=compute_XX,code=compute_XX` for each architecture and each linked part",
    )
}

/// For the other kernels of that module, if it has variables.
pub(crate) fn beside_machine_code(kernel: &str) -> Reason {
    SkipCode::NoPtx.because(format!(
        "its module has variables, and has {kernel} as machine code and not as PTX, so all its \
         kernels run as their originals"
    ))
}

/// For a module that the pipeline refused.
pub(crate) fn refused(error: bbprof_pipeline::Error) -> Reason {
    use bbprof_pipeline::Error::{NoModule, OnlyMachineCode};
    let has_no_ptx = matches!(error, OnlyMachineCode(_) | NoModule);
    let code = if has_no_ptx { SkipCode::NoPtx } else { SkipCode::UnsupportedCode };
    code.because(error.to_string().replace('\n', "; "))
}

/// What is known of a kernel, loaded as `ir`, whose launch succeeded and left its counters at zero.
pub(crate) fn no_counts(ir: Option<Ir>) -> String {
    let cause = match ir {
        Some(Ir::Spirv) => "; PoCL does this when `ld` is not on PATH",
        _ => "",
    };
    format!("the driver reported success, but the kernel left no counts{cause}")
}
