//! Statements as the device runs them: in order, with the variables and the functions that it has.

use std::collections::BTreeSet;

use super::Device;
use super::library::aborts;
use super::parameters::Parameters;
use super::reduction::Totals;
use crate::analysis::Uses;
use crate::directive::{Directive, Item, VariableId, is_among};
use crate::error::{Error, Result};
use crate::source::{Edit, Span};
use crate::syntax::{Extent, Kind, Node, Type, Unit};
use crate::words::names;

/// A larger private array is in global memory.
const MOST_PRIVATE_ELEMENTS: u64 = 1024;

pub(super) struct Code<'d, 'a> {
    pub(super) device: &'d mut Device<'a>,
    pub(super) unit: &'a Unit,
    pub(super) parameters: Parameters,
    is_routine: bool,
    /// The variables whose names are pointers to them here.
    pub(super) references: BTreeSet<VariableId>,
    /// Those that no other work-item can touch. In a kernel of one work-item, that is all memory.
    pub(super) private: BTreeSet<VariableId>,
    /// Integers that have the host's values throughout.
    pub(super) fixed: BTreeSet<VariableId>,
    pub(super) is_alone: bool,
    pub(super) calls_routines: bool,
    pub(super) totals: Vec<Totals>,
    /// Where a work-item that aborts leaves its line.
    pub(super) failure: Option<String>,
}

impl<'d, 'a> Code<'d, 'a> {
    pub(super) fn new(device: &'d mut Device<'a>) -> Self {
        let (unit, (parameters, references, private)) = (device.unit, Default::default());
        Self {
            device,
            unit,
            parameters,
            is_routine: false,
            references,
            private,
            fixed: BTreeSet::new(),
            is_alone: false,
            calls_routines: false,
            totals: Vec::new(),
            failure: None,
        }
    }

    pub(super) fn of_routine(device: &'d mut Device<'a>, body: &Node) -> Self {
        let (mut code, uses) = (Self::new(device), Uses::of([body]));
        let all = uses.variables.keys().chain(&uses.declared).copied();
        (code.private, code.is_routine) =
            (all.filter(|&id| !code.unit[id].is_global).collect(), true);
        code
    }

    /// `node`, on its own lines.
    pub(super) fn text(&mut self, node: &Node) -> Result<String> {
        self.text_with(node, Vec::new())
    }

    /// The same, with `edits` in place of some parts.
    pub(super) fn text_with(&mut self, node: &Node, mut edits: Vec<Edit>) -> Result<String> {
        self.edit(node, &mut edits)?;
        Ok(self.unit.source.marker(node.span.start) + &self.unit.source.edited(node.span, edits))
    }

    fn refuse(&self, at: Span, what: impl Into<String>, help: &str) -> Error {
        self.unit.source.refuse(at, what, help)
    }

    fn edit(&mut self, node: &Node, edits: &mut Vec<Edit>) -> Result<()> {
        let (unit, mut children) = (self.unit, &node.children[..]);
        if node.ty.is_foreign() && !matches!(node.kind, Kind::Function(_)) {
            let ty = node.ty.layers().last().map(|ty| ty.declaration("")).unwrap_or_default();
            let help = "the device has no long double, __int128, _Atomic or vector types, in structs neither; use double or long";
            return Err(self.refuse(
                node.span,
                format!("the device has no type `{}`", ty.trim()),
                help,
            ));
        }
        match &node.kind {
            &Kind::Variable(id) => edits.push((node.span, self.name(id, node.span)?)),
            &Kind::Extent(id) if self.references.contains(&id) => {
                return Err(self.refuse(
                    node.span,
                    format!("`{}` is shared, and the extent of a type", unit[id].name),
                    "copy it to a variable of the loop first",
                ));
            }
            &Kind::Declaration(id) if self.has_host_extents(id, node) => {
                let (own, end) = (&unit[id], node.span.end);
                let bytes = format!("(long)sizeof({})", own.ty.declaration(""));
                edits.push((own.name_span, format!("(*{})", own.name)));
                let place = format!(" = (void *){}", self.parameters.scratch(&bytes));
                edits.push((Span { start: end, end }, place));
                self.references.insert(id);
                self.private.insert(id);
            }
            &Kind::Declaration(id)
                if unit[id].ty.count().is_none()
                    || unit[id].is_static && !unit[id].ty.is_const() =>
            {
                let what = format!(
                    "the device cannot declare `{}`, which is static or has a length that the host cannot tell",
                    unit[id].name
                );
                return Err(self.refuse(
                    node.span,
                    what,
                    "declare it before the region, and name it in a `private` or a data clause",
                ));
            }
            &Kind::Declaration(id) => _ = self.private.insert(id),
            Kind::Function(name) => {
                return Err(self.refuse(
                    node.span,
                    format!("the device has no pointer to `{name}`"),
                    "call it by name",
                ));
            }
            Kind::Assembly | Kind::Goto(None) => {
                return Err(self.refuse(
                    node.span,
                    "the device has no assembly and no computed goto",
                    "write it in standard C",
                ));
            }
            // No kernel can be stopped, so this one runs on, and the host ends the program after it.
            Kind::Call if !self.is_routine && node.callee().is_some_and(aborts) => {
                let place = self
                    .failure
                    .get_or_insert_with(|| self.parameters.address("shared, &__bbprof_failure, 8"));
                let line = unit.source.place(node.span.start).line;
                edits.push((node.span, format!("(void)(*(long *){place} = {line})")));
                children = &[];
            }
            Kind::Call => {
                edits.extend(self.call(node)?);
                children = &children[1..];
            }
            Kind::Construct(directive) | Kind::Standalone(directive) => {
                edits.push((node.span, self.directive(directive, node)?));
                children = &[];
            }
            _ => {}
        }
        children.iter().try_for_each(|child| self.edit(child, edits))
    }

    /// Whether `declaration` is that of a variable-length array whose size the host can work out.
    fn has_host_extents(&self, id: VariableId, declaration: &Node) -> bool {
        let is_fixed = |name: &str| {
            let names_it = |id| self.fixed.contains(&id) && self.unit[id].name == name;
            name.starts_with(|c: char| c.is_ascii_digit())
                || declaration
                    .children
                    .iter()
                    .any(|part| matches!(part.kind, Kind::Extent(id) if names_it(id)))
        };
        let ty = &self.unit[id].ty;
        ty.count().is_none()
            && ty.layers().all(|layer| match layer {
                Type::Array(_, Extent::Variable(text)) => names(text).all(is_fixed),
                Type::Array(_, Extent::Unknown) => false,
                _ => true,
            })
    }

    fn name(&mut self, id: VariableId, at: Span) -> Result<String> {
        let (own, name) = (&self.unit[id], &self.unit[id].name);
        if self.references.contains(&id) {
            return Ok(format!("(*{name})"));
        }
        let is_constant =
            own.ty.is_const() && own.has_initialiser && !own.ty.element().is_pointer();
        if !self.is_routine || !own.is_global || is_constant || self.private.contains(&id) {
            return Ok(name.clone());
        }
        if !Device::declared_globals(self.unit).contains(&id) {
            let help = format!(
                "pass it as an argument, or give it `#pragma acc declare create({name})` or `#pragma omp declare target({name})`"
            );
            return Err(self.refuse(
                at,
                format!("a function on the device uses `{name}`, which has no copy there"),
                &help,
            ));
        }
        self.device.globals.insert(id);
        Ok(format!(
            "(*(__typeof__(&{name}))__bbprof_table[__bbprof_slot_{}()])",
            self.device.global_key(id)
        ))
    }

    fn call(&mut self, call: &Node) -> Result<Option<Edit>> {
        let name = call.callee().ok_or_else(|| {
            self.refuse(
                call.span,
                "the device cannot call through a pointer",
                "call the function by name",
            )
        })?;
        let name = self.device.bound(name);
        if !self.device.has_own(&name)
            && let Some(edit) = self.device.library_call(&name, call)?
        {
            return Ok(Some(edit));
        }
        let (end, comma) =
            call.children.get(1).map_or((call.span.end - 1, ""), |first| (first.span.start, ", "));
        let text = format!("{name}__device(__bbprof_table{comma}");
        self.device.routines.entry(name).or_insert(call.span);
        self.calls_routines = true;
        Ok(Some((Span { end, ..call.span }, text)))
    }

    /// One work-item is one gang, one team and one thread, so most directives have nothing left to do.
    fn directive(&mut self, directive: &Directive, node: &Node) -> Result<String> {
        directive.check(&self.unit.source)?;
        let is_of_host =
            |word| is_among(word, "target data update host_data wait init shutdown set declare");
        if directive.is_compute() || directive.name.split(' ').any(is_of_host) {
            return Err(self.refuse(
                node.span,
                format!("`{}` is in code that runs on the device", directive.name),
                "move it outside the region",
            ));
        }
        let Some(statement) = node.children.first() else { return Ok(";".into()) };
        if directive.name == "atomic" {
            return self.atomic(directive, statement);
        }
        let outer = (self.references.clone(), self.private.clone());
        let mut text = String::from("{");
        for (clause, item) in directive.items("private firstprivate") {
            let (id, own) = (item.variable, &self.unit[item.variable]);
            let first = format!("__bbprof_first{}", id.0);
            if clause.name == "firstprivate" {
                let taken = if own.ty.is_pointer() && !item.sections.is_empty() { "" } else { "&" };
                text += &format!("const void *{first} = {taken}{};", self.name(id, node.span)?);
            }
            text += &self.own_copy(
                item,
                (clause.name == "firstprivate").then_some(&first),
                node.span,
            )?;
        }
        text += &self.text(statement)?;
        (self.references, self.private) = outer;
        Ok(text + "}")
    }

    /// Declares `declarator` with the type of the variable `id`.
    pub(super) fn declare(&mut self, id: VariableId, declarator: &str) -> String {
        let own = &self.unit[id];
        own.ty.declare(declarator, &mut |depth, written| match self.is_routine {
            true => written.into(),
            false => self.parameters.word(&format!(
                "sizeof(({0}){1}) / (sizeof(({0}){1}[0]) ?: 1)",
                own.name,
                "[0]".repeat(depth)
            )),
        })
    }

    /// Declares `id` as the memory at `address`.
    pub(super) fn refer(&mut self, id: VariableId, address: &str) -> String {
        self.references.insert(id);
        format!("{} = {address};", self.declare(id, &format!("(*{})", self.unit[id].name)))
    }

    /// Declares a copy of `item` for this work-item, with the value of the variable or the array at `from`.
    pub(super) fn own_copy(&mut self, item: &Item, from: Option<&str>, at: Span) -> Result<String> {
        let (id, own) = (item.variable, &self.unit[item.variable]);
        self.private.insert(id);
        let is_small = own.ty.count().is_some_and(|count| count <= MOST_PRIVATE_ELEMENTS);
        if is_small && (item.sections.is_empty() || !own.ty.is_pointer()) {
            let name = if own.ty.is_aggregate() {
                format!("__bbprof_own{}", id.0)
            } else {
                own.name.clone()
            };
            // An optimiser may take a path that computes with an unset value for impossible.
            let text =
                self.declare(id, &name) + if own.ty.is_aggregate() { ";" } else { " = {0};" };
            let copy = from.map_or(String::new(), |from| {
                format!("__builtin_memcpy(&{name}, {from}, sizeof {name});")
            });
            self.references.remove(&id);
            let alias = if own.ty.is_aggregate() {
                self.refer(id, &format!("&{name}"))
            } else {
                String::new()
            };
            return Ok(text + &copy + &alias);
        }
        let (text, [start, offset, bytes]) = self.scratch(item, at)?;
        Ok(text
            + &from.map_or(String::new(), |from| {
                format!(
                    "__bbprof_library_memcpy({start}, (const char *){from} + {offset}, {bytes});"
                )
            }))
    }

    /// Declares `item` in global memory of this work-item's own. It gives its start, its offset and its size too.
    pub(super) fn scratch(&mut self, item: &Item, at: Span) -> Result<(String, [String; 3])> {
        let (id, own) = (item.variable, &self.unit[item.variable]);
        let has_rows = item.sections.len() > 1
            && own.ty.layers().skip(1).take(item.sections.len() - 1).any(Type::is_pointer);
        let lacks_length = item.sections.first().is_some_and(|[_, length]| length.is_empty())
            && !matches!(*own.ty, Type::Array(_, Extent::Fixed(_) | Extent::Variable(_)));
        if self.is_routine || has_rows || lacks_length {
            return Err(self.refuse(at, format!("`{item}` cannot be private here"), "use an array of constant size, or outside routines a contiguous section with its length"));
        }
        let [offset, bytes] = item.bytes();
        let (start, slice) = (format!("__bbprof_start{}", id.0), self.parameters.scratch(&bytes));
        let [offset, bytes] = [offset, bytes].map(|host| self.parameters.word(&host));
        let base = format!("(void *)({start} - {offset})");
        self.references.remove(&id);
        self.private.insert(id);
        let declaration = match own.ty.is_pointer() {
            true => format!("{} = {base};", self.declare(id, &own.name)),
            false => self.refer(id, &base),
        };
        Ok((format!("char *{start} = {slice};{declaration}"), [start, offset, bytes]))
    }
}
