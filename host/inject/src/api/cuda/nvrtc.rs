//! NVRTC, whose users often load only the cubin. Its PTX is kept for when they do.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int};
use std::slice;

use bbprof_driver::cuda::{Handle, Status, out, text};
use bbprof_protocol::{BuildInput, Ptx, Request};

use super::image::callers;
use crate::core::lookup::{self, Address, Hooks, Symbol};
use crate::core::{client, guard};

const LIBRARIES: &[&str] = &["libnvrtc.so", "libnvrtc.alt.so"];
const INTERNAL_ERROR: Status = Status(11);

type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Handle,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> Status;
type Compile = unsafe extern "C" fn(Handle, c_int, Strings) -> Status;

/// What callers of `dlsym` would have got. Only the first version of NVRTC that they ask is hooked.
static CREATE: Symbol = Symbol::new("nvrtcCreateProgram\0", LIBRARIES);
static COMPILE: Symbol = Symbol::new("nvrtcCompileProgram\0", LIBRARIES);

pub(crate) const HOOKS: Hooks = Hooks {
    has: |name| name == CREATE.name() || name == COMPILE.name(),
    wrap: |name, real| match name == CREATE.name() {
        true if CREATE.offer(real) => found_create as Address,
        false if COMPILE.offer(real) => found_compile as Address,
        _ => real,
    },
    libraries: LIBRARIES,
};

thread_local! {
    /// The program that this thread made last, with its name and its source.
    static NEWEST: RefCell<(Handle, String, String)> = RefCell::default();
}

/// The function `name` of the NVRTC that our caller was linked with: a process can hold several.
unsafe fn linked<F: Copy>(name: &CStr) -> Option<F> {
    let own = lookup::library_of(linked::<F> as Address);
    let mut libraries = callers().filter_map(|at| lookup::library_of(at as Address));
    let caller =
        libraries.find(|path| Some(path) != own.as_ref()).and_then(|path| lookup::pin(&path));
    // SAFETY: `pin` gives open handles.
    let found = caller.map(|caller| unsafe { lookup::symbol(caller, name) });
    let found = found.filter(|&found| !found.is_null() && lookup::library_of(found) != own);
    let found = found.unwrap_or_else(|| lookup::next(name, LIBRARIES));
    // SAFETY: the caller names the function's type.
    (!found.is_null()).then(|| unsafe { std::mem::transmute_copy(&found) })
}

macro_rules! entries {
    ($($export:ident $found:ident $symbol:ident $body:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $export($($argument: $ty),*) -> Status {
            // SAFETY: the signature is that of `nvrtc.h`, and the arguments are the application's.
            unsafe { linked($symbol.name()).map_or(INTERNAL_ERROR, |real| $body(real, $($argument),*)) }
        }

        unsafe extern "C" fn $found($($argument: $ty),*) -> Status {
            // SAFETY: as above.
            unsafe { $symbol.get().map_or(INTERNAL_ERROR, |real| $body(real, $($argument),*)) }
        }
    )*};
}

entries! {
    nvrtcCreateProgram found_create CREATE create(
        program: *mut Handle, source: *const c_char, name: *const c_char, count: c_int,
        headers: Strings, names: Strings
    );
    nvrtcCompileProgram found_compile COMPILE compile(program: Handle, count: c_int, options: Strings);
}

unsafe fn create(
    real: Create,
    program: *mut Handle,
    source: *const c_char,
    name: *const c_char,
    count: c_int,
    headers: Strings,
    names: Strings,
) -> Status {
    // SAFETY: after a success the program is written, and both strings are null or C strings.
    unsafe {
        let status = real(program, source, name, count, headers, names);
        if status == Status::SUCCESS {
            let name =
                || text(name).filter(|name| !name.is_empty()).unwrap_or("default_program".into());
            guard(|| NEWEST.set((*program, name(), text(source).unwrap_or_default())));
        }
        status
    }
}

unsafe fn compile(real: Compile, program: Handle, count: c_int, options: Strings) -> Status {
    // SAFETY: there are `count` options, each a C string.
    unsafe {
        let given = if count > 0 && !options.is_null() {
            slice::from_raw_parts(options, count as usize)
        } else {
            &[]
        };
        let with_lines = guard(|| {
            let words: Vec<String> = given.iter().filter_map(|&option| text(option)).collect();
            let has = |names: &[&str]| words.iter().any(|word| names.contains(&word.trim()));
            let makes_cubin =
                words.iter().any(|word| word.contains("=sm_") || word.starts_with("sm_"));
            let has_lines = has(&["-G", "--device-debug", "-lineinfo", "--generate-line-info"]);
            let added = (!has_lines).then_some(c"-lineinfo".as_ptr());
            let is_wanted = makes_cubin && !client::settings().time_only;
            is_wanted.then(|| Vec::from_iter(given.iter().copied().chain(added)))
        });
        let Some(Some(options)) = with_lines else { return real(program, count, options) };
        let status = real(program, options.len() as c_int, options.as_ptr());
        if status == Status::SUCCESS {
            guard(|| remember_program(real as Address, program));
        }
        status
    }
}

/// Tells `bbprof run` the PTX and the source behind the cubin of `program`.
fn remember_program(compiler: Address, program: Handle) -> Option<()> {
    let library = lookup::pin(&lookup::library_of(compiler)?)?;
    // SAFETY: both functions take a program and a pointer, and the second writes as many bytes as
    // the first says.
    let fetch = |names: [&CStr; 2]| unsafe {
        type Getter = Option<unsafe extern "C" fn(Handle, *mut usize) -> Status>;
        let getter = |name| std::mem::transmute::<Address, Getter>(lookup::symbol(library, name));
        let (size, contents) = (getter(names[0])?, getter(names[1])?);
        let mut bytes = vec![0u8; out(|bytes| size(program, bytes)).ok().filter(|&size| size > 1)?];
        contents(program, bytes.as_mut_ptr().cast()).check().ok().map(|()| bytes)
    };
    let cubin = fetch([c"nvrtcGetCUBINSize", c"nvrtcGetCUBIN"])?;
    let code = fetch([c"nvrtcGetPTXSize", c"nvrtcGetPTX"])?;
    let (made, name, source) = NEWEST.take();
    let sources = Vec::from_iter((made == program).then_some((name, source)));
    remember(&cubin, code, sources)
}

/// Tells `bbprof run` that `cubin` was compiled from the PTX `code`.
pub(crate) fn remember(cubin: &[u8], code: Vec<u8>, sources: Vec<(String, String)>) -> Option<()> {
    let binary = super::image::as_loaded(cubin)?.to_vec();
    client::ask(&Request::Remember {
        binary,
        input: BuildInput::Ptx(Ptx { code, sources, ..Ptx::default() }),
    })
    .ok()
    .map(drop)
}
