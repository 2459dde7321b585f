//! Where private variables are, and what earlier passes found out about them.

use bbprof_spirv_rw::Id;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::value::{Part, Scalar};

/// One inlined call, which is the same in every pass.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct CallId(usize);

pub(crate) type Key = (CallId, Id);

/// What earlier passes over a function found out.
#[derive(Default)]
pub(crate) struct Passes {
    calls: FxHashMap<(CallId, usize), CallId>,
    pub(crate) escaping: FxHashSet<Key>,
    pub(crate) changing: FxHashSet<Key>,
    pub(crate) must_repeat: bool,
    pub(crate) finished: u32,
}

impl Passes {
    pub(crate) fn call(&mut self, caller: CallId, site: usize) -> CallId {
        let next = CallId(self.calls.len() + 1);
        *self.calls.entry((caller, site)).or_insert(next)
    }

    /// Ends a pass, and tells whether it assumed something that is wrong.
    pub(crate) fn finish(&mut self) -> bool {
        self.finished += 1;
        std::mem::take(&mut self.must_repeat)
    }
}

/// Some bytes of a variable.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    pub(crate) offset: u64,
    pub(crate) register: Scalar,
    /// What it holds for good, in place of the register.
    pub(crate) fixed: Option<Part>,
}

impl Cell {
    pub(crate) fn end(&self) -> u64 {
        self.offset + self.register.kind.bytes()
    }
}

pub(crate) struct Variable {
    pub(crate) key: Key,
    /// They cover the variable, in order.
    pub(crate) cells: Vec<Cell>,
    pub(crate) is_stored_once: bool,
}

#[derive(Default)]
pub(crate) struct Variables {
    pub(crate) in_registers: Vec<Variable>,
    /// The bytes of stack that the current calls take, the most they ever did, and its alignment.
    pub(crate) stack: u64,
    pub(crate) deepest: u64,
    pub(crate) alignment: u64,
}

impl Variables {
    pub(crate) fn declaration(&self) -> String {
        match self.deepest {
            0 => String::new(),
            bytes => format!("\t.local .align {} .b8 $stack[{bytes}];\n", self.alignment),
        }
    }
}
