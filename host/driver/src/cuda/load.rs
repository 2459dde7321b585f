//! Loads and links code.

use std::ffi::{CStr, c_int};
use std::ptr::{null, null_mut};

use super::functions::Driver;
use super::types::{Handle, Status, out};

/// A `CUjit_option` whose value is a number, and that number.
pub type JitOption = (c_int, usize);

/// An input of the linker.
pub struct LinkInput<'a> {
    /// Its `CUjitInputType`.
    pub kind: c_int,
    pub bytes: &'a [u8],
    pub options: Vec<JitOption>,
}

/// Room for the compiler's errors.
pub struct ErrorLog {
    text: Vec<u8>,
}

impl Default for ErrorLog {
    fn default() -> Self {
        Self { text: vec![0; 1 << 14] }
    }
}

impl ErrorLog {
    /// The names and values of `options`, and of the two that name the log.
    fn beside(&mut self, options: &[JitOption]) -> (Vec<c_int>, Vec<usize>) {
        const BUFFER: c_int = 5;
        const SIZE: c_int = 6;
        let own = [(BUFFER, self.text.as_mut_ptr() as usize), (SIZE, self.text.len() - 1)];
        options.iter().copied().chain(own).unzip()
    }

    pub fn text(&self) -> String {
        CStr::from_bytes_until_nul(&self.text).unwrap_or_default().to_string_lossy().into()
    }
}

impl Driver {
    /// Loads a module into the current context.
    ///
    /// # Safety
    /// `image` is PTX with a NUL at its end, a cubin or a fatbin.
    pub unsafe fn load_module(
        &self,
        image: *const u8,
        options: &[JitOption],
        log: &mut ErrorLog,
    ) -> Result<Handle, Status> {
        let (names, mut values) = log.beside(options);
        // SAFETY: by the caller, and the only pointer among the options comes with its size.
        out(|module| unsafe {
            self.cuModuleLoadDataEx(
                module,
                image,
                names.len() as u32,
                names.as_ptr(),
                values.as_mut_ptr(),
            )
        })
    }

    /// Loads a library. It compiles later, so no log could be kept for it.
    ///
    /// # Safety
    /// As for [`load_module`](Self::load_module).
    pub unsafe fn load_library(
        &self,
        image: *const u8,
        options: &[JitOption],
    ) -> Result<Handle, Status> {
        let (names, values): (Vec<c_int>, Vec<usize>) = options.iter().copied().unzip();
        // The driver may write to a value for as long as it has the library.
        let (count, names, values) = (names.len() as u32, names.leak(), values.leak());
        // SAFETY: by the caller. Without the option to preserve it, the driver copies the image.
        out(|library| unsafe {
            self.cuLibraryLoadData(
                library,
                image,
                names.as_ptr(),
                values.as_mut_ptr(),
                count,
                null(),
                null_mut(),
                0,
            )
        })
    }

    /// Links `inputs`. `load` gets the cubin, which lasts no longer than that call.
    ///
    /// # Safety
    /// Each input is of its kind, and PTX ends in a NUL.
    pub unsafe fn link<'a>(
        &self,
        inputs: impl IntoIterator<Item = LinkInput<'a>>,
        options: &[JitOption],
        log: &mut ErrorLog,
        load: impl FnOnce(*const u8) -> Result<Handle, Status>,
    ) -> Result<Handle, Status> {
        let (names, mut values) = log.beside(options);
        // SAFETY: by the caller. The log and the values outlive the link.
        unsafe {
            let link = out(|link| {
                self.cuLinkCreate_v2(names.len() as u32, names.as_ptr(), values.as_mut_ptr(), link)
            })?;
            let added = inputs.into_iter().try_for_each(|LinkInput { kind, bytes, options }| {
                let (names, mut values): (Vec<c_int>, Vec<usize>) = options.into_iter().unzip();
                let (data, size, name) = (bytes.as_ptr(), bytes.len(), c"bbprof".as_ptr());
                let (count, names, values) =
                    (names.len() as u32, names.as_ptr(), values.as_mut_ptr());
                self.cuLinkAddData_v2(link, kind, data, size, name, count, names, values).check()
            });
            let cubin = added.and_then(|()| out(|cubin| self.cuLinkComplete(link, cubin, &mut 0)));
            let loaded = cubin.and_then(load);
            self.cuLinkDestroy(link);
            loaded
        }
    }
}
