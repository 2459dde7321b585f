//! The calls of a thread that runs Python, read through the C API of CPython 3.9 and later.

use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use bbprof_driver::cuda::text;
use bbprof_protocol::Call;
use rustc_hash::FxHashMap;

use crate::core::lookup::{self, Address};
use crate::core::{PerProcess, lock};

const DEEPEST: usize = 256;

type Object = Address;

macro_rules! api {
    ($($name:ident($($argument:ty),*) $(-> $out:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $out)?,)*
            is_finalizing: unsafe extern "C" fn() -> c_int,
            interpreter: Range<usize>,
        }

        impl Api {
            /// # Safety
            /// Functions of these names are CPython's.
            unsafe fn find() -> Option<Self> {
                // SAFETY: by the caller.
                unsafe {
                    Some(Self {
                        $($name: function(concat!(stringify!($name), "\0"))?,)*
                        is_finalizing: function("Py_IsFinalizing\0").or_else(|| function("_Py_IsFinalizing\0"))?,
                        interpreter: lookup::extent(function("PyEval_GetFrame\0")?),
                    })
                }
            }
        }
    };
}

api! {
    PyGILState_GetThisThreadState() -> Address;
    PyGILState_Ensure() -> c_int;
    PyGILState_Release(c_int);
    PyErr_Fetch(*mut Object, *mut Object, *mut Object);
    PyErr_Restore(Object, Object, Object);
    PyThreadState_GetFrame(Address) -> Object;
    PyFrame_GetBack(Object) -> Object;
    PyFrame_GetCode(Object) -> Object;
    PyFrame_GetLineNumber(Object) -> c_int;
    PyObject_GetAttrString(Object, *const c_char) -> Object;
    PyUnicode_AsUTF8(Object) -> *const c_char;
    Py_IncRef(Object);
    Py_DecRef(Object);
}

/// # Safety
/// `F` is a pointer to the function `name`, which ends in a NUL.
unsafe fn function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: by the caller, and `RTLD_DEFAULT` is always valid.
    unsafe {
        let found =
            lookup::symbol(libc::RTLD_DEFAULT, CStr::from_bytes_with_nul(name.as_bytes()).ok()?);
        if found.is_null() {
            // A search of ours that failed must not show as the application's.
            libc::dlerror();
        }
        (!found.is_null()).then(|| std::mem::transmute_copy(&found))
    }
}

fn api() -> Option<&'static Api> {
    static API: OnceLock<Option<Api>> = OnceLock::new();
    // SAFETY: no other library has those names.
    API.get_or_init(|| unsafe { Api::find() }).as_ref()
}

/// The function and the file of each code object that was seen. Those are kept alive, so that no
/// other gets the address of one.
static NAMES: PerProcess<Mutex<FxHashMap<usize, [String; 2]>>> = PerProcess::new();

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    code: usize,
    line: u32,
}

impl Frame {
    pub(super) fn call(&self) -> Call {
        let [function, file] = lock(NAMES.get()).get(&self.code).cloned().unwrap_or_default();
        Call::Python { function, file, line: self.line }
    }
}

pub(super) fn is_interpreter(address: usize) -> bool {
    api().is_some_and(|api| api.interpreter.contains(&address))
}

/// This thread's, from the innermost out.
pub(super) fn frames() -> Vec<Frame> {
    let Some(api) = api() else { return Vec::new() };
    // SAFETY: these need no lock. With the lock, each reference that a call gives is given back, and
    // so is any exception that was pending.
    unsafe {
        let thread = (api.PyGILState_GetThisThreadState)();
        if thread.is_null() || (api.is_finalizing)() != 0 {
            return Vec::new();
        }
        let (held, [mut kind, mut value, mut trace]) = ((api.PyGILState_Ensure)(), [null_mut(); 3]);
        (api.PyErr_Fetch)(&mut kind, &mut value, &mut trace);
        let (mut all, mut frame) = (Vec::new(), (api.PyThreadState_GetFrame)(thread));
        while !frame.is_null() && all.len() < DEEPEST {
            let (code, outer) = ((api.PyFrame_GetCode)(frame), (api.PyFrame_GetBack)(frame));
            api.learn(code);
            all.push(Frame {
                code: code as usize,
                line: (api.PyFrame_GetLineNumber)(frame).max(0) as u32,
            });
            (api.Py_DecRef)(code);
            (api.Py_DecRef)(std::mem::replace(&mut frame, outer));
        }
        (api.Py_DecRef)(frame);
        (api.PyErr_Restore)(kind, value, trace);
        (api.PyGILState_Release)(held);
        all
    }
}

impl Api {
    /// # Safety
    /// `code` is a code object, and this thread has Python's lock.
    unsafe fn learn(&self, code: Object) {
        if lock(NAMES.get()).contains_key(&(code as usize)) {
            return;
        }
        // SAFETY: by the caller. The text is copied while its string is alive.
        let names = unsafe {
            (self.Py_IncRef)(code);
            [c"co_name", c"co_filename"].map(|attribute| {
                let string = (self.PyObject_GetAttrString)(code, attribute.as_ptr());
                let name = (!string.is_null()).then(|| text((self.PyUnicode_AsUTF8)(string)));
                (self.Py_DecRef)(string);
                name.flatten().unwrap_or_default()
            })
        };
        lock(NAMES.get()).insert(code as usize, names);
    }
}
