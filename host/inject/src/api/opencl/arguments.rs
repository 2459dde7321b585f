//! What the application has set on a kernel, kept so that it can be set on another.

use std::ptr::null_mut;

use rustc_hash::FxHashMap;

use super::driver::*;
use super::owned::check;

/// Sets a pointer argument: the core function for shared memory, or an extension's.
pub(super) type SetPointer = unsafe extern "C" fn(Kernel, u32, Raw) -> Status;

#[derive(Clone)]
pub(super) enum Argument {
    Value(Vec<u8>),
    /// Local memory of this size, or a null buffer.
    Null(usize),
    Shared(usize),
    Extension(SetPointer, usize),
}

/// All that the application has set on a kernel. Each part has the number of the change it was.
#[derive(Clone, Default)]
pub(super) struct Settings {
    changes: u64,
    arguments: Vec<Option<(u64, Argument)>>,
    info: FxHashMap<u32, (u64, Vec<u8>)>,
}

impl Settings {
    /// The number of the latest change.
    pub(super) fn changes(&self) -> u64 {
        self.changes
    }

    pub(super) fn set(&mut self, index: u32, argument: Argument) {
        let index = index as usize;
        self.changes += 1;
        self.arguments.resize(self.arguments.len().max(index + 1), None);
        self.arguments[index] = Some((self.changes, argument));
    }

    pub(super) fn set_info(&mut self, what: u32, value: &[u8]) {
        self.changes += 1;
        self.info.insert(what, (self.changes, value.to_vec()));
    }

    /// The arguments that were set after the change `since`.
    fn changed(&self, since: u64) -> impl Iterator<Item = (u32, &Argument)> {
        let all =
            (0..).zip(&self.arguments).filter_map(|(index, set)| Some((index, set.as_ref()?)));
        all.filter(move |(_, set)| set.0 > since).map(|(index, set)| (index, &set.1))
    }

    pub(super) fn resizes_local_memory(&self, since: u64) -> bool {
        self.changed(since).any(|(_, argument)| matches!(argument, Argument::Null(_)))
    }

    /// Gives `kernel` what was set after the change `since`.
    pub(super) fn apply(&self, kernel: Kernel, since: u64) -> Result<(), Status> {
        let start = |bytes: &[u8]| bytes.as_ptr().cast_mut().cast();
        for (index, argument) in self.changed(since) {
            // SAFETY: these are the calls that the application made on the original.
            check(unsafe {
                match *argument {
                    Argument::Value(ref bytes) => {
                        clSetKernelArg(kernel, index, bytes.len(), start(bytes))
                    }
                    Argument::Null(size) => clSetKernelArg(kernel, index, size, null_mut()),
                    Argument::Shared(address) => {
                        clSetKernelArgSVMPointer(kernel, index, address as Raw)
                    }
                    Argument::Extension(set, address) => set(kernel, index, address as Raw),
                }
            })?;
        }
        for (&what, (_, bytes)) in self.info.iter().filter(|(_, set)| set.0 > since) {
            let value = if bytes.is_empty() { null_mut() } else { start(bytes) };
            // SAFETY: as above.
            check(unsafe { clSetKernelExecInfo(kernel, what, bytes.len(), value) })?;
        }
        Ok(())
    }

    /// Whether the kernel is given pointers, or told that it will follow some.
    pub(super) fn uses_shared_memory(&self) -> bool {
        let is_pointer = |argument: &_| match *argument {
            Argument::Shared(address) | Argument::Extension(_, address) => address != 0,
            Argument::Value(_) | Argument::Null(_) => false,
        };
        self.changed(0).any(|(_, argument)| is_pointer(argument))
            || self.info.values().any(|(_, value)| value.iter().any(|&byte| byte != 0))
    }

    /// The bytes of each argument that is passed by value.
    pub(super) fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.changed(0).filter_map(|(_, argument)| match argument {
            Argument::Value(bytes) => Some(&bytes[..]),
            _ => None,
        })
    }

    /// The argument `index`, which is known to be a buffer or an image, unless it is null.
    pub(super) fn memory(&self, index: u32) -> Option<Memory> {
        let (_, Argument::Value(bytes)) = self.arguments.get(index as usize)?.as_ref()? else {
            return None;
        };
        Some(Memory(usize::from_ne_bytes(bytes[..].try_into().ok()?))).filter(|own| own.0 != 0)
    }

    /// These settings, with other buffers or images as some arguments.
    pub(super) fn with_memory(&self, arguments: &[(u32, Memory)]) -> Self {
        let mut settings = self.clone();
        for &(index, memory) in arguments {
            settings.set(index, Argument::Value(memory.0.to_ne_bytes().into()));
        }
        settings
    }
}
