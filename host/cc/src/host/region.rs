//! A compute construct: its data, its steps on the device, and its version for the host.

use std::collections::{BTreeMap, BTreeSet};

use super::storage::{Storage, shadow};
use super::{Host, begin, data};
use crate::analysis::{Mode, Uses};
use crate::device::{Kernel, Reduction, device_address};
use crate::directive::{Directive, Item, VariableId};
use crate::error::Result;
use crate::syntax::{Node, Unit};

/// A region whose steps are being chosen.
pub(super) struct Region<'r, 'h, 'a> {
    pub(super) host: &'r mut Host<'h, 'a>,
    pub(super) unit: &'a Unit,
    pub(super) directive: &'a Directive,
    pub(super) node: &'a Node,
    pub(super) storage: BTreeMap<VariableId, Storage>,
    /// The constructs around the present place, the region's own first.
    pub(super) around: Vec<&'a Directive>,
    /// The outermost loop around it that the host runs.
    pub(super) outer_loop: Option<&'a Node>,
    kernels: Vec<String>,
}

/// The host's C around the statement of `directive`, for the scalars that it reduces and the host has.
/// Those of a loop are its kernel's to do.
pub(super) fn reductions(
    unit: &Unit,
    directive: &Directive,
    is_on_host: impl Fn(VariableId) -> bool,
) -> [String; 2] {
    let (mut before, mut after) = (String::new(), String::new());
    for (clause, item) in directive.items("reduction").filter(|_| !directive.is_of_loop()) {
        let (id, name) = (item.variable, &item.path);
        let reduction = clause.modifiers.last().and_then(|own| Reduction::new(own, &unit[id].ty));
        if let Some(reduction) = reduction.filter(|_| is_on_host(id)) {
            let (first, identity) = (format!("__bbprof_before{}", id.0), reduction.identity());
            before += &format!("__typeof__({name}) {first} = {name}; {name} = {identity}; ");
            after += &format!("{name} = {}; ", reduction.combined(&first, name));
        }
    }
    [before, after]
}

impl<'a> Host<'_, 'a> {
    pub(super) fn region(&mut self, directive: &'a Directive, node: &'a Node) -> Result<String> {
        let (unit, statement) = (self.unit, &node.children[0]);
        node.all().filter_map(Node::directive).try_for_each(|own| own.check(&unit.source))?;
        let captures = self.capture(directive, statement)?;
        let copies = if captures.mappings.is_empty() {
            "copies no array".into()
        } else {
            data::describe(&captures.mappings)
        };
        self.note(node.span, &format!("`{}` {copies}", directive.name));
        self.check_numbers(node);
        let fallback = self.fallback(directive, node, &captures.storage)?;
        let mut region = Region {
            host: self,
            unit,
            directive,
            node,
            storage: captures.storage,
            around: Vec::new(),
            outer_loop: None,
            kernels: Vec::new(),
        };
        let steps = region
            .within(directive, statement, |region| region.whole(statement).map(Some))?
            .unwrap_or_default();
        let (kernels, line) = (region.kernels, unit.source.marker(node.span.start));
        self.names.extend(kernels.iter().map(|own| {
            format!("extern const char {own}[] __attribute__((weak, visibility(\"hidden\")));\n")
        }));
        Ok(format!(
            "{{ {}if ({}) {{ {}struct __bbprof_data __bbprof_held; __bbprof_open(&__bbprof_held, {}); {{ {}{steps}{line}{} }} \
             __bbprof_close(&__bbprof_held); __bbprof_end(); }} else {{ long __bbprof_start = __bbprof_host_begins(); \
             {fallback}{line}__bbprof_host_ends(&__bbprof_here, __bbprof_start); }} }}",
            self.site(directive, Some(&kernels)),
            begin(directive),
            captures.first,
            data::arguments(&captures.mappings),
            captures.before,
            captures.after,
        ))
    }

    /// Code that asks for a number of teams or threads, and then which it is, may count on that number.
    pub(super) fn check_numbers(&mut self, node: &'a Node) {
        let bodies = self.device.reached(node).into_iter().map(|(_, body)| body).chain([node]);
        let calls = BTreeSet::from_iter(bodies.flat_map(Node::all).filter_map(Node::callee));
        let is_region = node.directive().is_some_and(Directive::is_compute);
        for (unit, which) in [("team", "omp_get_team_num"), ("thread", "omp_get_thread_num")] {
            let (clause, count) = (format!("num_{unit}s"), format!("omp_get_num_{unit}s"));
            let mut all = node.all().filter_map(Node::directive);
            let asks = all.find(|own| own.value(&clause).is_some_and(|number| number != "1"));
            if let Some(own) = asks.filter(|own| is_region || unit == "team" && !own.is_compute())
                && calls.contains(which)
                && !calls.contains(count.as_str())
            {
                let text = format!(
                    "`{which}` is 0 here, whatever `{clause}` asks for; share out work by `{count}`, or with a loop directive"
                );
                self.warn(own.span, &text);
            }
        }
    }
}

impl<'a> Region<'_, '_, 'a> {
    pub(super) fn launch(&mut self, kernel: &Kernel<'a>) -> Result<String> {
        let (launch, name) = self.host.device.add_kernel(kernel)?;
        self.kernels.push(name);
        Ok(launch)
    }

    /// Whether each gang or thread would run the present place by itself.
    pub(super) fn is_replicated(&self) -> bool {
        self.around.iter().any(|own| own.has_word("parallel") || own.has_word("teams"))
    }

    /// The host's C for the device's address of an array, a struct or a section of `id`.
    pub(super) fn address(&self, id: VariableId) -> Option<String> {
        Some(match self.storage.get(&id)? {
            Storage::Host { .. } => self.unit[id].name.clone(),
            Storage::OfGang(item) if self.unit[id].ty.is_pointer() && !item.sections.is_empty() => {
                self.unit[id].name.clone()
            }
            _ => device_address(id),
        })
    }

    /// What `inside` makes, with the private variables of `directive`, which is the construct of `statement`.
    pub(super) fn within(
        &mut self,
        directive: &'a Directive,
        statement: &Node,
        inside: impl FnOnce(&mut Self) -> Result<Option<String>>,
    ) -> Result<Option<String>> {
        let (outer, uses, is_root) =
            (self.storage.clone(), Uses::of([statement]), self.around.is_empty());
        let (mut before, mut after) = (String::new(), String::new());
        self.around.push(directive);
        for (clause, item) in directive
            .items("private firstprivate")
            .filter(|(_, item)| uses.variables.contains_key(&item.variable))
        {
            let (id, own, copies) =
                (item.variable, &self.unit[item.variable], clause.name == "firstprivate");
            let is_memory = own.ty.is_aggregate() || !item.sections.is_empty();
            if is_memory
                || !is_root
                    && (uses.has(id, Mode::Address)
                        || copies && !matches!(outer.get(&id), Some(Storage::Host { .. })))
            {
                let on_host =
                    format!("{}{}", if item.sections.is_empty() { "&" } else { "" }, own.name);
                let on_device = self
                    .address(id)
                    .filter(|_| is_memory || !matches!(outer.get(&id), Some(Storage::Host { .. })));
                let from = copies.then(|| (on_device.is_some(), on_device.unwrap_or(on_host)));
                let [first, last] = self.temporary(item, from)?;
                (before, after) = (before + &first, last + &after);
            } else if !is_root {
                before += &shadow(self.unit, id, if copies { &own.name } else { "0" });
                self.storage.insert(id, Storage::Host { is_seen_later: false });
            }
        }
        let is_on_host = |id| matches!(self.storage.get(&id), Some(Storage::Host { .. }));
        let [first, last] = reductions(self.unit, directive, is_on_host);
        (before, after) = (before + &first, after + &last);
        let text = inside(self)?;
        self.around.pop();
        self.storage = outer;
        let line = self.unit.source.marker(directive.span.start);
        Ok(text.map(|text| format!("{{{line}{before}{text}{line}{after}}}")))
    }

    /// Gives `item` memory of its own on the device, perhaps with a copy from the device or from the host.
    pub(super) fn temporary(
        &mut self,
        item: &Item,
        from: Option<(bool, String)>,
    ) -> Result<[String; 2]> {
        let (id, own, [offset, bytes]) = (item.variable, &self.unit[item.variable], item.bytes());
        if item.sections.len() > 1 && own.ty.layers().skip(1).any(|ty| ty.is_pointer())
            || own.ty.is_pointer() && item.sections.first().is_some_and(|own| own[1].is_empty())
        {
            return Err(self.unit.source.refuse(
                self.node.span,
                format!("`{item}` cannot be private"),
                "give it one contiguous section, with its length",
            ));
        }
        let from = from.map_or("0, 0".into(), |(is_of_device, at)| {
            format!("(char *){at} + {offset}, {}", u8::from(is_of_device))
        });
        let start = format!("__bbprof_start{}", id.0);
        let base = format!("(void *)({start} - {offset})");
        let name = match own.ty.is_pointer() && !item.sections.is_empty() {
            true => shadow(self.unit, id, &base),
            false => format!("void *{} = {base}; ", device_address(id)),
        };
        self.storage.insert(
            id,
            if self.is_replicated() || own.ty.is_pointer() {
                Storage::OfGang(item.clone())
            } else {
                Storage::Device
            },
        );
        Ok([
            format!("char *{start} = __bbprof_temporary({from}, {bytes}); {name}"),
            format!("__bbprof_release({start}); "),
        ])
    }
}
