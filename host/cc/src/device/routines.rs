//! Functions that kernels call. Each gains a first parameter, the table of the file-scope variables' copies.

use std::collections::BTreeSet;

use super::Device;
use super::code::Code;
use super::library::aborts;
use crate::directive::{Directive, VariableId};
use crate::error::Result;
use crate::source::Span;
use crate::syntax::{Function, Node, Unit};
use crate::words::{bracketed, first_name, names};

/// Whether `at` is between `declare target` and its end.
fn is_in_declare_target(unit: &Unit, at: Span) -> bool {
    let is_bracket = |own: &&Directive| {
        own.name.ends_with("declare target")
            && own.own.is_none()
            && own.clauses.iter().all(|clause| clause.name == "device_type")
    };
    let before = unit.outer.iter().filter(|own| own.span.start < at.start).filter(is_bracket);
    before.map(|own| if own.has_word("end") { -1 } else { 1 }).sum::<i64>() > 0
}

impl<'a> Device<'a> {
    /// The file-scope variables that a directive gives a copy on the device.
    pub(crate) fn declared_globals(unit: &Unit) -> BTreeSet<VariableId> {
        let between = unit.globals.iter().filter(|(span, _)| is_in_declare_target(unit, *span));
        let directives = unit.outer.iter().filter(|own| own.has_word("declare"));
        let named = directives
            .flat_map(|own| own.items("create copyin device_resident deviceptr link to enter"));
        between.map(|&(_, id)| id).chain(named.map(|(_, item)| item.variable)).collect()
    }

    /// The `routine` directives of the function `name`.
    fn routine_directives(&self, name: &str) -> impl Iterator<Item = &'a Directive> {
        let unit = self.unit;
        unit.directives().filter(move |own| {
            match own.own.as_ref().and_then(|own| own.argument.as_ref()) {
                _ if own.name != "routine" => false,
                Some(named) => named == name,
                None => {
                    let later = unit
                        .functions
                        .iter()
                        .filter(|function| function.span.start > own.span.start);
                    later
                        .min_by_key(|function| function.span.start)
                        .is_some_and(|next| next.name == name)
                }
            }
        })
    }

    /// Whether a directive says that the device has the function `name`.
    fn is_routine(&self, name: &str) -> bool {
        let lists = self
            .unit
            .outer
            .iter()
            .filter(|own| own.name == "declare target")
            .flat_map(|own| own.own.iter().chain(&own.clauses));
        let mut declarations = self.unit.functions.iter().filter(|function| function.name == name);
        lists
            .flat_map(|clause| names(clause.argument.as_deref().unwrap_or_default()))
            .any(|own| own == name)
            || self.routine_directives(name).next().is_some()
            || declarations.any(|function| is_in_declare_target(self.unit, function.span))
    }

    fn definition(&self, name: &str) -> Option<(&'a Function, &'a Node)> {
        self.unit.bodies().find(|(function, _)| function.name == name)
    }

    /// The function that the device calls for `name`.
    pub(super) fn bound(&self, name: &str) -> String {
        let bound = self.routine_directives(name).find_map(|own| own.value("bind"));
        bound.unwrap_or(name).trim_matches('"').into()
    }

    /// Whether the program has a function `name` of its own, whatever the library has.
    pub(super) fn has_own(&self, name: &str) -> bool {
        self.definition(name).is_some()
    }

    /// The bodies of all functions that `node` calls, at any depth, each with its name.
    pub(crate) fn reached(&self, node: &'a Node) -> Vec<(&'a str, &'a Node)> {
        let (mut found, mut pending) = (Vec::<(&str, &Node)>::new(), vec![node]);
        while let Some(next) = pending.pop() {
            for (function, body) in
                next.all().filter_map(|call| self.definition(&self.bound(call.callee()?)))
            {
                if found.iter().all(|(name, _)| *name != function.name) {
                    found.push((&function.name, body));
                    pending.push(body);
                }
            }
        }
        found
    }

    pub(super) fn add_routines(&mut self) -> Result<()> {
        for (function, _) in self.unit.bodies() {
            if !self.is_local(function) && self.is_routine(&function.name) {
                self.routines.entry(function.name.clone()).or_insert(function.span);
            }
        }
        let mut done = BTreeSet::new();
        while let Some((name, &call)) = self.routines.iter().find(|(name, _)| !done.contains(*name))
        {
            let name = name.clone();
            self.add_routine(&name, call)?;
            done.insert(name);
        }
        Ok(())
    }

    fn specifiers(&self, function: &Function) -> &'a str {
        self.unit.source.text(Span { end: function.name_span.start, ..function.span })
    }

    fn is_local(&self, function: &Function) -> bool {
        let mut all = self.unit.functions.iter().filter(|other| other.name == function.name);
        all.any(|own| {
            names(self.specifiers(own))
                .any(|word| word == "static" || word.trim_matches('_') == "inline")
        })
    }

    fn add_routine(&mut self, name: &str, call: Span) -> Result<()> {
        let (source, definition, is_routine) =
            (&self.unit.source, self.definition(name), self.is_routine(name));
        let declared = self
            .unit
            .functions
            .iter()
            .rfind(|function| function.name == name)
            .filter(|_| is_routine);
        let Some(function) = definition.map(|(function, _)| function).or(declared) else {
            let help = match name {
                _ if aborts(name) => {
                    "only a region itself can abort; build with -DNDEBUG, or return a flag".into()
                }
                _ => format!(
                    "call it outside the region; or if it is yours, give it `#pragma acc routine({name}) seq` or `#pragma omp declare target({name})` in both files"
                ),
            };
            return Err(source.refuse(call, format!("the device has no function `{name}`"), help));
        };
        let after = source.text.get(function.name_span.end..).unwrap_or_default().trim_start();
        let parameters = bracketed(after, '(')
            .map(|(inside, _)| inside)
            .filter(|inside| !inside.ends_with("..."));
        let parameters = parameters.ok_or_else(|| {
            source.refuse(
                function.span,
                format!("the device cannot call `{name}`"),
                "give it a fixed list of parameters",
            )
        })?;
        let parameters = if matches!(first_name(parameters), ("void" | "", "")) {
            String::new()
        } else {
            format!(",\n{parameters}\n")
        };
        let is_kept =
            |word: &&str| !["static", "extern", "inline"].contains(&word.trim().trim_matches('_'));
        let result = String::from_iter(
            self.specifiers(function).split_inclusive([' ', '\n', '\t']).filter(is_kept),
        );
        let is_shared = is_routine && !self.is_local(function);
        let header = format!(
            "{}{result} {name}__device(void *const *__bbprof_table{parameters})",
            if is_shared { "" } else { "static " }
        );
        self.declarations += &format!("{}{header};\n", source.marker(function.span.start));
        let Some((_, body)) = definition else {
            self.manifest.needs.insert(name.into(), source.place(call.start));
            return Ok(());
        };
        if self.reached(body).iter().any(|&(callee, _)| callee == name) {
            return Err(source.refuse(
                function.span,
                format!("`{name}` is recursive, which no kernel can be"),
                "write it as a loop",
            ));
        }
        let text = Code::of_routine(self, body).text(body)?;
        self.definitions += &format!("{}{header}{text}\n", source.marker(function.span.start));
        self.manifest.defines.extend(is_shared.then(|| name.into()));
        Ok(())
    }
}
