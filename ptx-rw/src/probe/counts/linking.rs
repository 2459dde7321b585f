//! Hands each function what it needs from its caller, as added parameters.
//!
//! A function that can be entered unseen must keep its name and signature. Its body moves to a new
//! name, and a wrapper under the old one counts those entries.

use std::borrow::Cow;

use bbprof_counters::FunctionId;

use super::buffer::Owner;
use super::{Buffer, PREFIX, Splicer};
use crate::describe::{Call, can_forward};
use crate::edit::{Declaration, Linkage, Routine, Span};
use crate::edit::{Edits, emit};

/// The name of a kernel's added parameter.
pub(super) const ARGUMENT: &str = "__bbprof_buffer";

/// What a caller passes for each added parameter.
pub(super) struct Arguments<'a> {
    pub(super) buffer: &'a str,
    pub(super) owner: Owner,
    pub(super) frame: &'a str,
}

impl<'a> Splicer<'a> {
    fn routine(&self, function: FunctionId) -> &'a Routine {
        self.description.shapes[function].routine
    }

    pub(super) fn is_wrapped(&self, function: FunctionId) -> bool {
        self.description.calls.open[function] && can_forward(self.code, self.routine(function))
    }

    fn body_name(&self, function: FunctionId) -> Cow<'a, str> {
        let name = &self.code[self.routine(function).name];
        if self.is_wrapped(function) {
            format!("{PREFIX}{}", name.replace('%', "$")).into()
        } else {
            name.into()
        }
    }

    /// The entries of `[buffer, owner, frame]` that `function` takes.
    fn added(&self, function: FunctionId, all: [&str; 3]) -> String {
        let plan = &self.plan.functions[function];
        let takes_buffer = plan.uses_buffer && self.options.buffer == Buffer::Argument;
        let taken = all.into_iter().zip([takes_buffer, plan.uses_owner, plan.frame.is_nested()]);
        taken.filter_map(|(one, is_taken)| is_taken.then_some(one)).collect::<Vec<_>>().join(", ")
    }

    fn added_parameters(&self, function: FunctionId) -> String {
        self.added(
            function,
            [".reg .b64 %__bb_buffer", ".reg .b32 %__bb_owner", ".reg .b64 %__bb_frame"],
        )
    }

    fn added_arguments(&self, function: FunctionId, arguments: &Arguments) -> String {
        let owner = match arguments.owner {
            Owner::Known(owner) => owner.0.to_string(),
            Owner::Passed => "%__bb_owner".into(),
        };
        self.added(function, [arguments.buffer, &owner, arguments.frame])
    }

    /// Appends `added` to the list whose inside is `list`, or starts one at `otherwise`.
    fn append(&self, edits: &mut Edits, list: Option<Span>, otherwise: (u32, &str), added: &str) {
        match list.map(|list| Span::of(self.code, self.code[list].trim_ascii_end())) {
            _ if added.is_empty() => {}
            Some(list) if list.start == list.end => edits.insert(list.end, added),
            Some(list) => edits.insert(list.end, format!(", {added}")),
            None => edits.insert(otherwise.0, format!("{}({added})", otherwise.1)),
        }
    }

    /// Sends a direct call to the body of `callee`, with the added arguments.
    pub(super) fn redirect(
        &self,
        edits: &mut Edits,
        call: &Call,
        callee: FunctionId,
        arguments: &Arguments,
    ) {
        let (target, name) = (Span::of(self.code, call.target), self.body_name(callee));
        if name != call.target {
            edits.replace(target, name);
        }
        let inside = call.arguments.and_then(|list| list.get(1..list.len() - 1));
        let list = inside.map(|inside| Span::of(self.code, inside));
        self.append(edits, list, (target.end, ", "), &self.added_arguments(callee, arguments));
    }

    pub(super) fn change_signatures(&self, edits: &mut Edits) {
        let shapes = &self.description.shapes;
        let kernels: rustc_hash::FxHashSet<&str> = self.module.kernels().collect();
        for routine in self.module.routines() {
            let name = &self.code[routine.name];
            let defined = self.description.calls.defined(name).filter(|&id| {
                !self.description.calls.open[id] && name == &self.code[shapes[id].routine.name]
            });
            let added = match defined {
                Some(function) => self.added_parameters(function),
                None if kernels.contains(name) && self.options.buffer == Buffer::Argument => {
                    format!(".param .u64 .ptr .global .align 8 {ARGUMENT}")
                }
                None => continue,
            };
            // A linker must not choose another module's copy, which has the old signature.
            if !added.is_empty() && !routine.is_kernel && routine.linkage != Linkage::Internal {
                edits.replace(Span { start: routine.span.start, end: routine.keyword.start }, "");
            }
            self.append(edits, routine.parameters, (routine.name.end, ""), &added);
        }
        for function in shapes.ids().filter(|&id| self.is_wrapped(id)) {
            self.wrap(edits, function);
        }
    }

    fn wrap(&self, edits: &mut Edits, function: FunctionId) {
        let routine = self.routine(function);
        let (name, added) = (self.body_name(function), self.added_parameters(function));
        let own = routine.parameters.map(|list| self.code[list].trim_ascii()).unwrap_or_default();
        let parameters = [own, &added].into_iter().filter(|list| !list.is_empty());
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        let results =
            routine.results.map(|list| format!("({}) ", &self.code[list])).unwrap_or_default();
        let head = format!(".func {results}{name}({parameters})");
        let never_returns = routine.directive(self.code, "noreturn").map_or("", |_| " .noreturn");
        edits.insert(self.module.header.span.end, format!("\n{head}{never_returns};"));

        let mut wrapper = String::from("\n{");
        self.count_outside_call(&mut wrapper, function);
        self.forward(&mut wrapper, function, &name);
        edits.insert(routine.directives.end, format!("{wrapper}\n}}\n{head}{never_returns}"));
    }

    /// Calls the body of `function` with the wrapper's parameters, and returns what it returns.
    fn forward(&self, out: &mut String, function: FunctionId, body: &str) {
        let routine = self.routine(function);
        let (mut arguments, mut results, mut after) = (Vec::new(), Vec::new(), String::new());
        for (at, parameter) in Declaration::list(self.code, routine.parameters).enumerate() {
            let passed = declare_copy(out, &parameter, format!("%__bb_in{at}"));
            copy(out, &parameter, parameter.name, &passed);
            arguments.push(passed);
        }
        for (at, result) in Declaration::list(self.code, routine.results).enumerate() {
            let passed = declare_copy(out, &result, format!("%__bb_out{at}"));
            copy(&mut after, &result, &passed, result.name);
            results.push(passed);
        }
        let owner = Owner::Known(self.plan.layout.outside_owner);
        let added = self
            .added_arguments(function, &Arguments { buffer: "%__bb_buffer", owner, frame: "0" });
        arguments.extend((!added.is_empty()).then_some(added));
        let results =
            if results.is_empty() { String::new() } else { format!("({}), ", results.join(", ")) };
        let arguments = arguments.join(", ");
        emit!(out, "call {results}{body}, ({arguments});{after}");
        if routine.directive(self.code, "noreturn").is_none() {
            emit!(out, "ret;");
        }
    }
}

/// The name by which `original` is passed on: its own if it is a register, or else `passed`.
fn declare_copy(out: &mut String, original: &Declaration, passed: String) -> String {
    if original.has("reg") {
        return original.name.into();
    }
    let attributes = original.attributes.trim_ascii();
    let length = original.length.map(|length| format!("[{length}]")).unwrap_or_default();
    emit!(out, "{attributes} {passed}{length};");
    passed
}

fn copy(out: &mut String, what: &Declaration, from: &str, to: &str) {
    let size = what.size().filter(|_| from != to).unwrap_or(0);
    let mut at = 0;
    while at < size {
        let bytes = 1 << what.alignment().min(size - at).min(8).ilog2();
        let (bits, register) = (bytes * 8, if bytes == 8 { "%__bb_d0" } else { "%__bb_t0" });
        emit!(
            out,
            "ld.param.b{bits} {register}, [{from}+{at}]; st.param.b{bits} [{to}+{at}], {register};"
        );
        at += bytes;
    }
}
