//! The calls of a thread that runs Python.

use std::ptr::null_mut;
use std::sync::Mutex;

use bbprof_driver::cuda::text;
use bbprof_protocol::Call;
use rustc_hash::FxHashMap;

use crate::core::python::{Api, Object, api};
use crate::core::{PerProcess, lock};

const DEEPEST: usize = 256;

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
