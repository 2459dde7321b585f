//! The new functions that keep the old signatures, for callers that cannot be changed.

use bbprof_counters::{FunctionId, Site, Table};
use spirv::{Decoration, FunctionControl, Op, StorageClass};

use super::{Context, Owner, Splice};
use crate::edit::{Section, Suspended, literal, words};
use crate::{Id, Inst};

pub(super) const POINTER: &str = "bbprof_counters";

/// A wrapper that is being written.
pub(super) struct Begun {
    pub(super) values: Vec<Id>,
    /// The variable that holds its frame, if it has one, and a pointer to the first slot.
    pub(super) variable: Option<Id>,
    pub(super) frame: Id,
    pub(super) outer: Suspended,
}

impl Splice<'_> {
    /// Decides which functions need a wrapper with their old signature.
    pub(super) fn reserve_wrappers(&mut self) {
        let ways = &self.boundary.functions;
        let mut wanted: Table<FunctionId, bool> =
            ways.iter().map(|ways| ways.is_exported).collect();
        for id in wanted.ids().filter(|&id| !self.is_counted(id)) {
            self.index.calls(id).for_each(|(_, callee)| wanted[callee] = true);
        }
        for id in wanted.ids() {
            if ways[id].is_open || wanted[id] && !self.extra_parameters(id).is_empty() {
                self.wrappers[id] = Some(self.out.fresh());
                self.buffer_can_be_null |= ways[id].is_open || self.plan.functions[id].uses_buffer;
            }
        }
        let is_enqueued = self.description.origins.iter().any(|origin| origin.is_enqueued);
        if is_enqueued || !self.plan.layout.open.is_empty() {
            let null = self.out.constant(Op::ConstantNull, self.types.buffer, &[]);
            let id = self.out.variable(StorageClass::CrossWorkgroup, self.types.buffer, Some(null));
            self.out.name(id, POINTER);
            self.pointer = Some(id);
        }
    }

    pub(super) fn add_wrappers(&mut self) {
        for id in self.wrappers.ids() {
            if let Some(wrapper) = self.wrappers[id] {
                self.write_wrapper(id, wrapper);
            }
            self.strip_original(id);
        }
    }

    /// Starts `wrapper`, with the parameters of `id` and then `extra`, and with a frame if that of
    /// `id` is nested.
    pub(super) fn begin_wrapper(
        &mut self,
        wrapper: Id,
        id: FunctionId,
        control: FunctionControl,
        extra: &[Id],
    ) -> Begun {
        let function = &self.index.functions[id];
        let returns = self.index.type_of(function.id);
        let types = [&self.parameter_types(id)[..], extra].concat();
        let (values, outer) = self.out.begin(wrapper, control, returns, &types);
        for (parameter, &value) in self.index.parameters(id).zip(&values) {
            self.copy_notes(parameter.id(1), value, |_| true);
        }
        let planned = &self.plan.functions[id].frame;
        let declared = planned.is_nested().then(|| self.declare_frame(planned.slots.len()));
        let frame = declared.map(|declared| self.open_frame(id, declared)).unwrap_or_default();
        Begun { values, variable: declared.map(|(variable, _)| variable), frame, outer }
    }

    /// Calls `id` from its wrapper, and returns its result if it has one.
    pub(super) fn call_original(
        &mut self,
        id: FunctionId,
        values: &[Id],
        context: Context,
    ) -> Option<Id> {
        let function = self.index.functions[id].id;
        let returns = self.index.type_of(function);
        let mut operands: Vec<u32> = [function].iter().chain(values).map(|id| id.0).collect();
        operands.extend(self.extra_arguments(id, context, 0));
        let result = self.out.value(Op::FunctionCall, returns, &operands);
        (returns != self.types.void).then_some(result)
    }

    /// Gives `to` those names, decorations and execution modes of `from` that `keep` accepts.
    pub(super) fn copy_notes(&mut self, from: Id, to: Id, keep: impl Fn(Inst) -> bool) {
        for note in self.index.notes(from).filter(|&note| keep(note)) {
            let Some(op) = note.op() else { continue };
            let (section, operands) = match op {
                Op::GroupDecorate => (Section::Decorations, vec![note.word(0), to.0]),
                _ => {
                    let section =
                        if op == Op::Name { Section::Names } else { Section::Decorations };
                    let rest = note.operands.get(1..).unwrap_or(&[]);
                    (if is_mode(note) { Section::Modes } else { section }, [&[to.0], rest].concat())
                }
            };
            self.out.append(section, op, &operands);
        }
    }

    fn write_wrapper(&mut self, id: FunctionId, wrapper: Id) {
        let (ways, plan) = (self.boundary.functions[id], &self.plan.functions[id]);
        let control = self.control(id, FunctionControl::NONE);
        let Begun { values, variable, frame, outer } =
            self.begin_wrapper(wrapper, id, control, &[]);
        let buffer = match self.pointer.filter(|_| ways.is_open) {
            Some(pointer) => self.out.value(Op::Load, self.types.buffer, words![pointer]),
            None => self.out.constant(Op::ConstantNull, self.types.buffer, &[]),
        };
        let context = Context {
            frame,
            buffer,
            owner: Owner::Known(self.plan.layout.outside_owner),
            recorder: None,
        };
        if let Some(counter) = plan.entry_counter(Site::Door).filter(|_| ways.is_open) {
            self.count(id, counter, context);
        }
        let result = self.call_original(id, &values, context);
        if ways.is_open && plan.frame.is_nested() {
            let context = self.for_flush(variable, context);
            self.flush(&plan.frame.slots, context);
        }
        self.out.end(result, outer);
        let is_identity = |note: Inst| is_linkage(note) || note.is(Op::Name);
        let keep = |note: Inst| !is_mode(note) && (!ways.is_namesake || !is_identity(note));
        self.copy_notes(self.index.functions[id].id, wrapper, keep);
    }

    /// Takes from the original `id` what now belongs to its wrappers.
    fn strip_original(&mut self, id: FunctionId) {
        let is_replaced = self.wrappers[id].is_some() || self.boundary.functions[id].is_namesake;
        let is_changed = is_replaced || !self.extra_parameters(id).is_empty();
        let function = self.index.functions[id].id;
        let stays_entry = self.index.conditional_entries.contains(&function);
        for note in self.index.notes(function) {
            if is_mode(note) && !stays_entry || is_replaced && is_linkage(note) {
                self.out.replace(note.at);
            } else if is_changed && note.is(Op::Name) {
                // Readers know some functions by name: `spirv.llvm_fshl_i32` becomes an intrinsic.
                let name = literal(&format!("counted.{}", note.string(1).0));
                self.out.rewrite(note, &[&[note.word(0)], &name[..]].concat());
            }
        }
    }
}

fn is_mode(note: Inst) -> bool {
    note.is(Op::ExecutionMode) || note.is(Op::ExecutionModeId)
}

pub(super) fn is_linkage(note: Inst) -> bool {
    note.is(Op::Decorate) && note.word(1) == Decoration::LinkageAttributes as u32
}
