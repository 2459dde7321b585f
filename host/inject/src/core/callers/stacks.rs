//! Call stacks: cheap to take and to compare, and named only when one is new.

use std::ffi::c_int;

use bbprof_protocol::Call;

use super::python;
use crate::core::client;
use crate::core::lookup::{self, Address};

const DEEPEST: usize = 96;
/// Below Python, the native calls end at the interpreter, which is seldom far.
const DEEPEST_BELOW_PYTHON: usize = 32;

/// Both parts run from the innermost call out.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Stack {
    return_addresses: Vec<usize>,
    python: Vec<python::Frame>,
}

impl Stack {
    /// That of this thread, or an empty one.
    pub(super) fn if_wanted() -> Self {
        if !client::settings().stacks {
            return Self::default();
        }
        let python = python::frames();
        let mut found = [std::ptr::null_mut(); DEEPEST];
        let room = if python.is_empty() { DEEPEST } else { DEEPEST_BELOW_PYTHON };
        // SAFETY: the array has that much room.
        let count = unsafe { libc::backtrace(found.as_mut_ptr(), room as c_int) };
        let addresses = found.iter().take(count as usize).map(|&address| address as usize);
        let is_below = |address: &usize| python.is_empty() || !python::is_interpreter(*address);
        Self { return_addresses: addresses.take_while(is_below).collect(), python }
    }

    /// These calls, as if the Python of `outer` had made them.
    pub(super) fn below(mut self, outer: &Self) -> Self {
        self.python.extend_from_slice(&outer.python);
        self
    }

    /// From the outermost in, without our own.
    pub(super) fn calls(&self) -> Vec<Call> {
        let within =
            self.return_addresses.iter().map(|address| address.saturating_sub(1) as Address);
        let native = within.filter(|&address| !lookup::is_ours(address)).map(lookup::in_file);
        let native = native.map(|(file, address)| Call::Native { file, address });
        let mut calls = Vec::from_iter(native.chain(self.python.iter().map(python::Frame::call)));
        calls.reverse();
        calls
    }
}
