//! Loads and links code.

use std::ffi::{CStr, c_int};

use super::functions::Driver;
use super::types::input_kind::PTX;
use super::types::{Handle, Status, out};

/// Room for the compiler's errors.
pub struct ErrorLog {
    text: Vec<u8>,
    values: [usize; 2],
}

impl Default for ErrorLog {
    fn default() -> Self {
        let mut text = vec![0; 1 << 14];
        Self { values: [text.as_mut_ptr() as usize, text.len() - 1], text }
    }
}

impl ErrorLog {
    /// The two `CUjit_option`s that name the log, and their values.
    fn options(&mut self) -> (*const c_int, *mut usize) {
        const BUFFER_AND_SIZE: &[c_int; 2] = &[5, 6];
        (BUFFER_AND_SIZE.as_ptr(), self.values.as_mut_ptr())
    }

    pub fn text(&self) -> String {
        CStr::from_bytes_until_nul(&self.text).unwrap_or_default().to_string_lossy().into()
    }
}

impl Driver {
    /// Loads a module into the current context.
    ///
    /// # Safety
    /// `image` is PTX with a NUL at its end, or a cubin.
    pub unsafe fn load_module(
        &self,
        image: *const u8,
        log: &mut ErrorLog,
    ) -> Result<Handle, Status> {
        let (options, values) = log.options();
        // SAFETY: by the caller, and the options give a buffer and its size.
        out(|module| unsafe { self.cuModuleLoadDataEx(module, image, 2, options, values) })
    }

    /// Links `inputs`, each with its kind, with at most `registers` for each function in PTX. `load`
    /// gets the cubin, which lasts no longer than that call.
    ///
    /// # Safety
    /// Each input is of its kind, and PTX ends in a NUL.
    pub unsafe fn link<'a>(
        &self,
        inputs: impl IntoIterator<Item = (c_int, &'a [u8])>,
        registers: Option<usize>,
        log: &mut ErrorLog,
        load: impl FnOnce(*const u8) -> Result<Handle, Status>,
    ) -> Result<Handle, Status> {
        const MAX_REGISTERS: c_int = 0;
        let (options, values) = log.options();
        // SAFETY: by the caller. The log outlives the link.
        unsafe {
            let link = out(|link| self.cuLinkCreate_v2(2, options, values, link))?;
            let added = inputs.into_iter().try_for_each(|(kind, bytes)| {
                let (name, mut most) = (c"bbprof".as_ptr(), registers.unwrap_or(0));
                let (data, size) = (bytes.as_ptr(), bytes.len());
                let count = (most > 0 && kind == PTX).into();
                self.cuLinkAddData_v2(
                    link,
                    kind,
                    data,
                    size,
                    name,
                    count,
                    &MAX_REGISTERS,
                    &mut most,
                )
                .check()
            });
            let cubin = added.and_then(|()| out(|cubin| self.cuLinkComplete(link, cubin, &mut 0)));
            let loaded = cubin.and_then(load);
            self.cuLinkDestroy(link);
            loaded
        }
    }
}
