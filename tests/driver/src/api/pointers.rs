//! The pointers that applications pass. Values of these types come only from the callers of entry
//! points, who vouch that each is null or is what `cuda.h` asks for.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::slice;

use crate::driver::{HostMemory, Result, Status};

/// Memory that a call reads.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub(super) const NULL: Self = Self(std::ptr::null());

    pub(super) fn number(self) -> usize {
        self.0.addr()
    }

    pub(super) fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub(super) fn get(self) -> Result<T> {
        Ok(self.array(1)?[0])
    }

    /// `length` is the one that the application gave or promised.
    pub(super) fn array<'a>(self, length: usize) -> Result<&'a [T]> {
        match length {
            0 => Ok(&[]),
            _ if self.is_null() => Err(Status::InvalidValue),
            // SAFETY: by the caller of the entry point.
            _ => Ok(unsafe { slice::from_raw_parts(self.0, length) }),
        }
    }
}

impl In<u8> {
    /// The bytes up to a NUL.
    pub(super) fn terminated<'a>(self) -> Result<&'a [u8]> {
        self.get()?;
        // SAFETY: by the caller of the entry point, and it is not null.
        Ok(unsafe { CStr::from_ptr(self.0.cast::<c_char>()) }.to_bytes())
    }

    pub(super) fn text<'a>(self) -> Result<Cow<'a, str>> {
        self.terminated().map(String::from_utf8_lossy)
    }
}

/// Memory that a call writes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub(super) fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// What it holds on entry.
    pub(super) fn get(self) -> Result<T> {
        In(self.0).get()
    }

    pub(super) fn set(self, value: T) -> Result<()> {
        self.fill(1, [value])
    }

    /// For a result that the application need not ask for.
    pub(super) fn offer(self, value: T) {
        let _ = self.set(value);
    }

    /// Writes as many of `values` as the application has `room` for.
    pub(super) fn fill(self, room: usize, values: impl IntoIterator<Item = T>) -> Result<()> {
        if self.is_null() {
            return Err(Status::InvalidValue);
        }
        for (at, value) in values.into_iter().take(room).enumerate() {
            // SAFETY: by the caller of the entry point.
            unsafe { self.0.add(at).write(value) };
        }
        Ok(())
    }
}

impl Out<u8> {
    pub(super) fn set_text(self, room: usize, text: &str) -> Result<()> {
        self.fill(room, text.bytes().take(room.saturating_sub(1)).chain([0]))
    }
}

/// An address on the host or on a device, or a number that is passed in the place of one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Address(usize);

impl Address {
    pub(super) fn number(self) -> u64 {
        self.0 as u64
    }

    pub(super) fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }

    /// The memory here, which the application says is the host's.
    pub(super) fn on_host(self) -> Out<u8> {
        Out(std::ptr::with_exposed_provenance_mut(self.0))
    }
}

/// One end of a copy, which the application keeps for as long as the copy can run.
pub(super) struct Pageable(pub(super) Address, pub(super) usize);

impl HostMemory for Pageable {
    fn read(&self) -> Vec<u8> {
        In(self.0.on_host().0).array(self.1).unwrap_or_default().to_vec()
    }

    fn write(&self, bytes: &[u8]) {
        // A null address is refused before the copy is made.
        let _ = self.0.on_host().fill(self.1, bytes.iter().copied());
    }
}
