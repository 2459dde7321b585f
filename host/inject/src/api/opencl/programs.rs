//! Follows how each of the application's programs was made.

use std::ffi::c_char;
use std::os::unix::ffi::OsStringExt;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, Weak};

use bbprof_driver::opencl::{Form, Query};
use bbprof_protocol::{BuildInput, Load, Reason, Reply, Request, SkipCode, Source};
use rustc_hash::FxHashMap;

use super::counted_program::Build;
use super::devices;
use super::driver::*;
use super::probe;
use super::provide::{self, Provider, Specialised};
use crate::core::{PerProcess, client, guard, lock};

pub(super) fn unseen() -> Reason {
    SkipCode::Unseen.because(
        "bbprof did not see its program being made: it is built into the driver, or came through \
         an extension",
    )
}

/// What a program was created from.
enum CreatedFrom {
    Source(Vec<u8>),
    /// With what lowers it, if the driver does not take it.
    Il(Vec<u8>, Option<Provider>),
    Binaries(Vec<(Device, Vec<u8>)>),
    Link,
}

/// By root device, since its parts share the variables of a program.
type Builds = FxHashMap<Device, Arc<Build>>;

/// One of the application's programs. Its kernels keep it alive, as in the driver.
pub(super) struct AppProgram {
    created_from: CreatedFrom,
    constants: Mutex<Vec<(u32, Vec<u8>)>>,
    builds: Mutex<Builds>,
    specialised: Mutex<Option<Specialised>>,
}

struct Entry {
    /// One for each reference that the application holds. It may take one from a kernel again.
    held: Vec<Arc<AppProgram>>,
    known: Weak<AppProgram>,
}

static PROGRAMS: PerProcess<Mutex<FxHashMap<Program, Entry>>> = PerProcess::new();

pub(super) fn find(program: Program) -> Option<Arc<AppProgram>> {
    lock(PROGRAMS.get()).get(&program)?.known.upgrade()
}

/// The program that has the kernels and binaries of `program`.
pub(super) fn in_effect(program: Program) -> Program {
    let specialised = guard(|| Some(lock(&find(program)?.specialised).as_ref()?.0));
    specialised.flatten().unwrap_or(program)
}

/// The build of `program` that runs on `device`, or the reason to skip its kernels.
pub(super) fn build_for(
    program: Option<&AppProgram>,
    device: Device,
) -> Result<Arc<Build>, Reason> {
    lock(&program.ok_or_else(unseen)?.builds)
        .get(&devices::root(device))
        .cloned()
        .ok_or_else(unseen)
}

/// What the linker takes of `part` for `device`.
pub(super) fn link_input(
    part: Program,
    known: &AppProgram,
    device: Device,
) -> Result<BuildInput, Reason> {
    // An object that comes as a binary is linked as it is, without a build.
    let built = build_for(Some(known), device).map(|build| build.input.clone());
    built.unwrap_or_else(|_| known.build_input(part, device, "", &[]))
}

/// Follows a program that a link with `options` has made for `on` of what `input` gives.
pub(super) fn add_linked(
    program: Program,
    on: &[Device],
    options: &str,
    input: impl Fn(Device) -> Result<BuildInput, Reason>,
) {
    add(program, || CreatedFrom::Link);
    guard(|| Some(find(program)?.record(program, on, options, input)));
}

fn add(program: Program, created_from: impl FnOnce() -> CreatedFrom) -> Program {
    guard(|| {
        if program.0 != 0 {
            let (constants, builds, specialised) = Default::default();
            let known = Arc::new(AppProgram {
                created_from: created_from(),
                constants,
                builds,
                specialised,
            });
            let mut programs = lock(PROGRAMS.get());
            if programs.len() == programs.capacity() {
                programs.retain(|_, entry| entry.known.strong_count() > 0);
            }
            programs.insert(program, Entry { known: Arc::downgrade(&known), held: vec![known] });
        }
    });
    program
}

pub(super) unsafe extern "C" fn from_source(
    context: Context,
    count: u32,
    texts: *const *const c_char,
    sizes: *const usize,
    status: *mut Status,
) -> Program {
    // SAFETY: these are the application's arguments, which are read only if the driver took them.
    unsafe {
        add(clCreateProgramWithSource(context, count, texts, sizes, status), || {
            let sizes = array(sizes, count as usize);
            let parts = array(texts, count as usize).iter().enumerate().map(|(at, &text)| {
                let size = sizes.get(at).copied().filter(|&size| size > 0);
                let part = array(text.cast::<u8>(), size.unwrap_or_else(|| libc::strlen(text)));
                part.split(|&byte| byte == 0).next().unwrap_or_default()
            });
            CreatedFrom::Source(parts.collect::<Vec<_>>().concat())
        })
    }
}

pub(super) unsafe extern "C" fn from_binary(
    context: Context,
    count: u32,
    on: *const Device,
    sizes: *const usize,
    binaries: *const *const u8,
    each: *mut Status,
    status: *mut Status,
) -> Program {
    // SAFETY: these are the application's arguments, which are read only if the driver took them.
    unsafe {
        let program = clCreateProgramWithBinary(context, count, on, sizes, binaries, each, status);
        let one = |at| (*on.add(at), array(*binaries.add(at), *sizes.add(at)).to_vec());
        let all = || Vec::from_iter((0..count as usize).map(one));
        if program.0 != 0 && guard(|| all().into_iter().any(is_better_rebuilt)) == Some(true) {
            clReleaseProgram(program);
            status.as_mut().into_iter().chain(each.as_mut()).for_each(|out| *out = INVALID_BINARY);
            return Missing::MISSING;
        }
        add(program, || CreatedFrom::Binaries(all()))
    }
}

/// Whether the application will build the source of `binary` if that is refused, and must do so for
/// it to be counted.
fn is_better_rebuilt((device, binary): (Device, Vec<u8>)) -> bool {
    let is_unknown = |reason: Reason| reason.code == SkipCode::UnknownBinary;
    devices::form(device) == Ok(Form::Spirv)
        && !client::settings().time_only
        && client::ask(&Request::Loading { binary }).is_err_and(is_unknown)
}

pub(super) unsafe extern "C" fn from_il(
    context: Context,
    code: Raw,
    size: usize,
    status: *mut Status,
) -> Program {
    // SAFETY: these are the application's arguments.
    unsafe {
        with_il(context, code, size, status, || clCreateProgramWithIL(context, code, size, status))
    }
}

/// # Safety
/// The arguments are the application's, and `real` hands them to the driver.
pub(super) unsafe fn with_il(
    context: Context,
    code: Raw,
    size: usize,
    status: *mut Status,
    real: impl FnOnce() -> Program,
) -> Program {
    // SAFETY: by the caller.
    let code = || unsafe { array(code.cast::<u8>(), size) };
    let Some(provider) = guard(|| Provider::of(context)).flatten() else {
        let program = real();
        guard(|| (program.0 == 0).then(|| provide::suggest(context)));
        return add(program, || CreatedFrom::Il(code().to_vec(), None));
    };
    let made = guard(|| provider.create(code(), &[])).unwrap_or(Err(INVALID_OPERATION));
    // SAFETY: by the caller.
    if let Some(status) = unsafe { status.as_mut() } {
        *status = made.err().unwrap_or(SUCCESS);
    }
    add(made.unwrap_or(Missing::MISSING), || CreatedFrom::Il(code().to_vec(), Some(provider)))
}

pub(super) unsafe extern "C" fn specialise(
    program: Program,
    id: u32,
    size: usize,
    value: Raw,
) -> Status {
    let known = guard(|| find(program)).flatten();
    // SAFETY: the application gives a value of this size, or null.
    let constant = || (id, unsafe { array(value.cast::<u8>(), size) }.to_vec());
    let status = match known.as_deref().and_then(AppProgram::provided) {
        Some((code, provider)) => {
            let lowered = guard(|| provider.lower(code, &[constant()])).flatten();
            if lowered.is_some() { SUCCESS } else { INVALID_SPEC_ID }
        }
        // SAFETY: these are the application's arguments.
        None => unsafe { clSetProgramSpecializationConstant(program, id, size, value) },
    };
    guard(|| {
        let mut constants = lock(&known.as_ref().filter(|_| status == SUCCESS)?.constants);
        constants.retain(|constant| constant.0 != id);
        constants.push(constant());
        Some(())
    });
    status
}

pub(super) unsafe extern "C" fn retain(program: Program) -> Status {
    guard(|| {
        if let Some(entry) = lock(PROGRAMS.get()).get_mut(&program) {
            entry.held.extend(entry.known.upgrade());
        }
    });
    // SAFETY: this is the application's argument.
    unsafe { clRetainProgram(program) }
}

pub(super) unsafe extern "C" fn release(program: Program) -> Status {
    // First, since the driver may give the handle out again at once.
    guard(|| {
        let held = lock(PROGRAMS.get()).get_mut(&program).and_then(|entry| entry.held.pop());
        drop(held);
    });
    // SAFETY: this is the application's argument.
    unsafe { clReleaseProgram(program) }
}

impl AppProgram {
    fn provided(&self) -> Option<(&[u8], &Provider)> {
        let CreatedFrom::Il(code, provider) = &self.created_from else { return None };
        Some((code, provider.as_ref()?))
    }

    /// Lowers provided IL with its constants, if it has any, and lets `build` build that.
    fn build_specialised(&self, build: impl FnOnce(Program) -> Status) -> Option<Status> {
        let (code, provider) = self.provided()?;
        let constants = Some(lock(&self.constants).clone()).filter(|all| !all.is_empty())?;
        let program = match provider.create(code, &constants) {
            Ok(program) => Specialised(program),
            Err(status) => return Some(status),
        };
        let status = build(program.0);
        if status == SUCCESS {
            *lock(&self.specialised) = Some(program);
        }
        Some(status)
    }

    fn build_input(
        &self,
        program: Program,
        device: Device,
        options: &str,
        headers: &[(String, Vec<u8>)],
    ) -> Result<BuildInput, Reason> {
        match &self.created_from {
            CreatedFrom::Il(code, _) => {
                let load = Load {
                    options: options.into(),
                    link_options: None,
                    constants: lock(&self.constants).clone(),
                };
                Ok(BuildInput::Module { code: code.clone(), load })
            }
            CreatedFrom::Binaries(all) => {
                let own = all.iter().find(|(on, _)| *on == device).or(all.first());
                own.map(|(_, binary)| BuildInput::Binary(binary.clone())).ok_or_else(unseen)
            }
            CreatedFrom::Link => build_for(Some(self), device)?.input.clone(),
            CreatedFrom::Source(text) => {
                let (options, headers) = (options.into(), headers.into());
                let described = device.describe();
                let (text, extra_options) = (text.clone(), described.extra_options.clone());
                let may_include = text.windows(7).any(|word| word == b"include");
                let mut source =
                    Source { text, options, extra_options, headers, ..Source::default() };
                if may_include && devices::form(device)? == Form::Spirv {
                    let folder = std::env::current_dir().unwrap_or_else(|_| "/".into());
                    let folder = folder.into_os_string().into_vec();
                    let here = Source { folder, ..source.clone() };
                    let request = Request::Expand { source: here, device: described };
                    let context = program.get(PROGRAM_CONTEXT).unwrap_or_default();
                    if let Reply::Text(text) = probe::ask(&request, context, device)? {
                        source.expanded = Some(text);
                    }
                }
                Ok(BuildInput::Source(source))
            }
        }
    }

    /// Records a build for `on`, or for all devices of `program`. Gives the builds as they were.
    fn record(
        &self,
        program: Program,
        on: &[Device],
        options: &str,
        input: impl Fn(Device) -> Result<BuildInput, Reason>,
    ) -> Builds {
        let all: Vec<Device> = program.list(PROGRAM_DEVICES);
        // The driver has yet to check the application's list.
        let is_chosen =
            |device: &Device| on.contains(device) || !on.iter().any(|d| all.contains(d));
        let mut by_root = FxHashMap::<_, Vec<_>>::default();
        for device in all.iter().copied().filter(is_chosen) {
            by_root.entry(devices::root(device)).or_default().push(device);
        }
        let build = |(root, parts): (_, Vec<_>)| {
            let input = input(parts[0]);
            (root, Arc::new(Build::new(in_effect(program), parts, options, input)))
        };
        let new = Vec::from_iter(by_root.into_iter().map(build));
        let mut builds = lock(&self.builds);
        let before = builds.clone();
        builds.extend(new);
        before
    }
}

/// Records the build first, since its callback may launch a kernel before `real` returns.
fn around_build(
    program: Program,
    on: &[Device],
    options: &str,
    headers: &[(String, Vec<u8>)],
    real: impl FnOnce() -> Status,
) -> Status {
    let recorded = guard(|| {
        let known = find(program)?;
        let before = known.record(program, on, options, |device| {
            known.build_input(program, device, options, headers)
        });
        Some((known, before))
    });
    let status = real();
    guard(|| {
        if let Some((known, before)) = recorded.flatten().filter(|_| status != SUCCESS) {
            lock(&known.builds).extend(before);
        }
    });
    status
}

pub(super) unsafe extern "C" fn build(
    program: Program,
    count: u32,
    on: *const Device,
    options: *const c_char,
    notify: Raw,
    data: Raw,
) -> Status {
    // SAFETY: these are the application's arguments.
    unsafe {
        let quietly = |other| clBuildProgram(other, count, on, options, null_mut(), null_mut());
        let specialised = guard(|| find(program)?.build_specialised(quietly)).flatten();
        if let Some(failure) = specialised.filter(|&status| status != SUCCESS) {
            return failure;
        }
        let real = || clBuildProgram(program, count, on, options, notify, data);
        around_build(program, array(on, count as usize), &string(options), &[], real)
    }
}

pub(super) unsafe extern "C" fn compile(
    program: Program,
    count: u32,
    on: *const Device,
    options: *const c_char,
    includes: u32,
    headers: *const Program,
    names: *const *const c_char,
    notify: Raw,
    data: Raw,
) -> Status {
    // SAFETY: these are the application's arguments.
    unsafe {
        let header = |(&header, &name)| match &find(header)?.created_from {
            CreatedFrom::Source(text) => Some((string(name), text.clone())),
            _ => None,
        };
        let pairs = array(headers, includes as usize).iter().zip(array(names, includes as usize));
        let texts: Vec<_> = guard(|| pairs.filter_map(header).collect()).unwrap_or_default();
        let real = || {
            clCompileProgram(program, count, on, options, includes, headers, names, notify, data)
        };
        around_build(program, array(on, count as usize), &string(options), &texts, real)
    }
}

/// An application reads binaries for its own cache, and will load them in a later run.
pub(super) unsafe extern "C" fn info(
    program: Program,
    what: u32,
    size: usize,
    out: Raw,
    used: *mut usize,
) -> Status {
    let known = guard(|| find(program)).flatten();
    // SAFETY: these are the application's arguments.
    let status = unsafe {
        match (what, known.as_deref().and_then(AppProgram::provided)) {
            (PROGRAM_IL, Some((code, _))) => answer(code, size, out, used),
            (PROGRAM_BINARIES | PROGRAM_BINARY_SIZES, Some(_)) => {
                return clGetProgramInfo(in_effect(program), what, size, out, used);
            }
            _ => clGetProgramInfo(program, what, size, out, used),
        }
    };
    guard(|| {
        let known = known.filter(|_| status == SUCCESS && what == PROGRAM_BINARIES)?;
        // SAFETY: the driver has filled this array, and the buffers that it points to.
        let starts = unsafe { array(out.cast::<*const u8>(), size / size_of::<Raw>()) };
        let sizes = program.list::<usize>(PROGRAM_BINARY_SIZES);
        for ((device, size), &start) in
            program.list(PROGRAM_DEVICES).into_iter().zip(sizes).zip(starts)
        {
            // SAFETY: as above.
            let binary = unsafe { array(start, size) }.to_vec();
            if !binary.is_empty()
                && devices::form(device) == Ok(Form::Spirv)
                && let Ok(input) = build_for(Some(&known), device).and_then(|b| b.input.clone())
            {
                let _ = client::ask(&Request::Remember { binary, input });
            }
        }
        Some(())
    });
    status
}
