//! `--provide-il`: NVIDIA's devices take SPIR-V, which reaches the driver as a binary of PTX.

use std::ptr::null_mut;

use bbprof_driver::opencl::{NAME_VERSION_BYTES, Query};
use bbprof_protocol::{Reply, Request};

use super::driver::*;
use super::{batches, devices};
use crate::core::{client, guard, report};

const EXTENSION: &str = "cl_khr_il_program";
const SPIRV_MINORS: std::ops::RangeInclusive<u32> = 0..=6;
const SUGGESTION: &str = "The application gave SPIR-V to NVIDIA's OpenCL, which refused it. With \
    `bbprof run --provide-il` it is lowered to PTX, and runs.";

/// Whether `device` is to seem as if it took SPIR-V.
fn is_provided_for(device: Device) -> bool {
    device.lowered_for().is_some() && client::settings().provide_il
}

/// Whether the driver of `platform` is to seem as if it had the function of `cl_khr_il_program`.
pub(super) fn has_function(platform: Platform) -> bool {
    devices::of(platform).into_iter().any(is_provided_for)
}

/// A `cl_name_version`.
fn named(name: &str, major: u32, minor: u32) -> Vec<u8> {
    let mut bytes = [&(major << 22 | minor << 12).to_ne_bytes(), name.as_bytes()].concat();
    bytes.resize(NAME_VERSION_BYTES, 0);
    bytes
}

pub(super) unsafe extern "C" fn device_info(
    device: Device,
    what: u32,
    size: usize,
    out: Raw,
    used: *mut usize,
) -> Status {
    let own = guard(|| {
        let amend: fn(Device) -> Vec<u8> = match what {
            DEVICE_IL_VERSION => |_| {
                let names: Vec<_> = SPIRV_MINORS.map(|minor| format!("SPIR-V_1.{minor}")).collect();
                (names.join(" ") + "\0").into()
            },
            DEVICE_ILS_WITH_VERSION => {
                |_| SPIRV_MINORS.flat_map(|minor| named("SPIR-V", 1, minor)).collect()
            }
            DEVICE_EXTENSIONS => {
                |on| format!("{} {EXTENSION}\0", on.text(DEVICE_EXTENSIONS).trim_end()).into()
            }
            DEVICE_EXTENSIONS_WITH_VERSION => {
                |on| [on.list(DEVICE_EXTENSIONS_WITH_VERSION), named(EXTENSION, 1, 0)].concat()
            }
            _ => return None,
        };
        is_provided_for(device).then(|| amend(device))
    });
    // SAFETY: these are the application's arguments.
    unsafe {
        match own.flatten() {
            Some(bytes) => answer(&bytes, size, out, used),
            None => clGetDeviceInfo(device, what, size, out, used),
        }
    }
}

fn tell(note: &str) {
    batches::COLLECTOR.arm();
    report::note(note);
}

/// Says what would have helped, now that the driver has refused IL in `context`.
pub(super) fn suggest(context: Context) {
    if devices::any_of(context).and_then(|device| device.lowered_for()).is_some() {
        tell(SUGGESTION);
    }
}

/// A context whose devices get their SPIR-V lowered.
pub(super) struct Provider {
    context: Context,
    on: Vec<Device>,
    /// The oldest of theirs.
    architecture: u32,
}

impl Provider {
    pub(super) fn of(context: Context) -> Option<Self> {
        let on: Vec<Device> = context.list(CONTEXT_DEVICES);
        let architecture = on.iter().map(|&device| device.lowered_for()).min()??;
        client::settings().provide_il.then_some(Self { context, on, architecture })
    }

    /// The PTX of `code`. The profile notes why there is none.
    pub(super) fn lower(&self, code: &[u8], constants: &[(u32, Vec<u8>)]) -> Option<Vec<u8>> {
        let (code, constants) = (code.into(), constants.into());
        match client::ask(&Request::Lower { code, constants, architecture: self.architecture }) {
            Ok(Reply::Text(ptx)) => return Some(ptx),
            Ok(_) => {}
            Err(why) => tell(&format!("The application's SPIR-V was refused: {why}")),
        }
        None
    }

    /// A program of `code`, which is yet to be built.
    pub(super) fn create(
        &self,
        code: &[u8],
        constants: &[(u32, Vec<u8>)],
    ) -> Result<Program, Status> {
        let mut ptx = self.lower(code, constants).ok_or(INVALID_VALUE)?;
        ptx.push(0);
        let count = self.on.len();
        let (sizes, starts) = (vec![ptx.len(); count], vec![ptx.as_ptr(); count]);
        let mut status = INVALID_OPERATION;
        // SAFETY: each list has one item for each device.
        let program = unsafe {
            let (on, sizes, starts) = (self.on.as_ptr(), sizes.as_ptr(), starts.as_ptr());
            let (context, each) = (self.context, null_mut());
            clCreateProgramWithBinary(context, count as u32, on, sizes, starts, each, &mut status)
        };
        if program.0 == 0 { Err(status) } else { Ok(program) }
    }
}

/// A program with specialisation constants in place. The application's own program was made before
/// they were known, so its kernels come from this one.
pub(super) struct Specialised(pub(super) Program);

impl Drop for Specialised {
    fn drop(&mut self) {
        // SAFETY: this is our one reference.
        unsafe { clReleaseProgram(self.0) };
    }
}
