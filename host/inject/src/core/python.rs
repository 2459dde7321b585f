//! The C API of CPython 3.9 and later, if the process has it.

use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;
use std::sync::OnceLock;

use super::lookup::{self, Address};

/// A `PyObject *`.
pub type Object = Address;

macro_rules! api {
    ($($name:ident($($argument:ty),*) $(-> $out:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub(crate) struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $out)?,)*
            pub is_finalizing: unsafe extern "C" fn() -> c_int,
            /// The addresses of its code.
            pub interpreter: Range<usize>,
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
    PyGILState_Check() -> c_int;
    PyErr_Clear();
    Py_CompileString(*const c_char, *const c_char, c_int) -> Object;
    PyImport_ExecCodeModule(*const c_char, Object) -> Object;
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

pub(crate) fn api() -> Option<&'static Api> {
    static API: OnceLock<Option<Api>> = OnceLock::new();
    // SAFETY: no other library has those names.
    API.get_or_init(|| unsafe { Api::find() }).as_ref()
}
