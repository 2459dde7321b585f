//! The state of a call while it is inlined.

use std::collections::BTreeSet;
use std::rc::Rc;

use bbprof_spirv_rw::Id;
use rustc_hash::FxHashMap;

use super::variables::CallId;
use crate::code::Label;
use crate::source::Function;
use crate::value::{Scalar, Value};

/// One call that is being inlined.
pub(crate) struct Call<'m> {
    pub(crate) id: CallId,
    pub(crate) function: Rc<Function<'m>>,
    pub(crate) values: FxHashMap<Id, Value>,
    /// The position of the block that is being lowered.
    pub(crate) block: usize,
    /// The blocks that something jumps to, and those among them that have yet to be lowered.
    pub(crate) labels: FxHashMap<usize, Label>,
    pub(crate) pending: BTreeSet<usize>,
    /// The registers that each phi reads.
    pub(crate) phi_registers: FxHashMap<Id, Vec<Scalar>>,
    /// What each return gave so far, and the registers that they share if there can be several.
    pub(crate) returned: Vec<Value>,
    pub(crate) result_registers: Vec<Scalar>,
    pub(crate) end: Option<Label>,
}

impl<'m> Call<'m> {
    pub(crate) fn outermost(function: Rc<Function<'m>>) -> Self {
        Self {
            id: CallId::default(),
            function,
            values: FxHashMap::default(),
            block: 0,
            labels: FxHashMap::default(),
            pending: BTreeSet::new(),
            phi_registers: FxHashMap::default(),
            returned: Vec::new(),
            result_registers: Vec::new(),
            end: None,
        }
    }
}
