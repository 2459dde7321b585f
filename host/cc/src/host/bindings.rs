//! What each variable from outside a nest is in its kernel, or why the nest has to run in order.

use super::nests::{Bindings, Doubt, Nest};
use super::region::Region;
use super::storage::Storage;
use crate::analysis::{Loop, Mode, Uses, is_dead_after, is_exposed, reduction_of};
use crate::device::{Binding, Reduction};
use crate::directive::{Directive, Item, VariableId};
use crate::syntax::Node;

impl<'a> Region<'_, '_, 'a> {
    pub(super) fn bindings(&self, nest: &Nest<'a>) -> Result<Bindings, Doubt> {
        let uses = Uses::of(nest.work.iter().copied());
        if let Some((_, item)) =
            nest.directives.iter().flat_map(|own| own.items("lastprivate")).next()
        {
            return Err(format!("`{item}` is lastprivate"));
        }
        let counters = Vec::from_iter(nest.loops.iter().map(|(own, _)| own.variable));
        counters.iter().try_for_each(|&id| self.check_dead(id, nest))?;
        uses.variables
            .keys()
            .filter(|id| !counters.contains(id))
            .map(|&id| Ok((id, self.binding(id, nest, &uses)?)))
            .collect()
    }

    /// Where no one has promised it, no one may need what the last iteration leaves in `id`.
    fn check_dead(&self, id: VariableId, nest: &Nest) -> Result<(), Doubt> {
        let Some((outer, _)) = nest.loops.first().filter(|_| nest.is_strict) else { return Ok(()) };
        let is_counter = |node: &Node| {
            node.directive().is_some_and(Directive::is_of_loop)
                && Loop::new(self.unit, node.children[0].unbraced())
                    .is_ok_and(|own| own.variable == id && outer.node.span.holds(own.node.span))
        };
        let is_local = !self.unit[id].is_global && !self.unit[id].is_static;
        let is_dead = Uses::of([outer.node]).declared.contains(&id)
            || self.node.all().any(is_counter)
            || is_local
                && self
                    .host
                    .function
                    .body
                    .as_ref()
                    .is_some_and(|body| is_dead_after(id, outer.node, body));
        is_dead
            .then_some(())
            .ok_or_else(|| format!("its last value of `{}` may be needed", self.unit[id].name))
    }

    pub(super) fn binding(
        &self,
        id: VariableId,
        nest: &Nest<'a>,
        uses: &Uses,
    ) -> Result<Binding, Doubt> {
        let (own, name, storage) = (&self.unit[id], &self.unit[id].name, self.storage.get(&id));
        let named = |all: &[&'a Directive], clauses| {
            all.iter()
                .rev()
                .flat_map(|own| own.items(clauses))
                .find(|(_, item)| item.variable == id)
        };
        let is_exposed = is_exposed(id, nest.work.iter().copied());
        let is_on_host = matches!(storage, Some(Storage::Host { .. }));
        if !own.ty.is_pointer() && self.is_of_each_gang(id, nest) {
            return Ok(Binding::Value);
        }
        if let Some((clause, item)) = named(&nest.directives, "private firstprivate") {
            let is_scalar = !own.ty.is_aggregate() && item.sections.is_empty();
            return match (is_scalar && is_on_host, clause.name == "firstprivate") {
                _ if is_scalar
                    && is_exposed
                    && uses.changes(id)
                    && (nest.loops.len() > 1 || clause.name == "firstprivate") =>
                {
                    Err(format!("an iteration reads what another leaves in `{name}`"))
                }
                (true, _) => Ok(Binding::Value),
                (_, true) if !is_scalar && !uses.writes(id) => Ok(self.unchanged(id)),
                (_, copies) => Ok(Binding::Own(item.clone(), self.address(id).filter(|_| copies))),
            };
        }
        let changes = uses.changes(id);
        let inner = Vec::from_iter(
            nest.work
                .iter()
                .flat_map(|node| node.all())
                .filter_map(Node::directive)
                .filter(|_| changes),
        );
        let outer =
            named(&self.around, "reduction").or(named(&inner, "reduction")).filter(|_| is_exposed);
        if let Some((clause, item)) =
            named(&nest.directives, "reduction").or(outer).filter(|_| changes || uses.writes(id))
        {
            return self.reduction(item, clause.modifiers.last().map_or("", String::as_str), nest);
        }
        if let Some(Storage::OfGang(item)) = storage.filter(|_| {
            !nest.is_strict && (changes || uses.writes(id)) && !uses.has(id, Mode::Atomic)
        }) {
            return self.of_gang(item, nest);
        }
        let whole = Item::whole(id, name);
        let shared = if is_on_host { Binding::Shared } else { Binding::Reference };
        let is_read =
            uses.variables[&id].iter().any(|&mode| !matches!(mode, Mode::Write | Mode::Mention));
        match nest.work.last().and_then(|body| reduction_of(id, body)) {
            _ if !changes => Ok(self.unchanged(id)),
            _ if uses.has(id, Mode::Atomic) => Ok(shared),
            _ if uses.has(id, Mode::Address) && !nest.is_strict && !is_on_host => Ok(shared),
            _ if !is_read && !nest.is_strict => Ok(shared),
            _ if !is_exposed => self.check_dead(id, nest).map(|()| Binding::Own(whole, None)),
            Some(operator) => self.reduction(&whole, operator, nest),
            None => Err(format!("an iteration reads what another leaves in `{name}`")),
        }
    }

    /// Whether the user has asked for gangs that each start the loop with their own copy of a scalar.
    fn is_of_each_gang(&self, id: VariableId, nest: &Nest) -> bool {
        let ([(only, _)], [directive]) = (&nest.loops[..], &nest.directives[..]) else {
            return false;
        };
        let is_outside =
            |node: &Node| node.variable() == Some(id) && !only.node.span.holds(node.span);
        matches!(self.storage.get(&id), Some(Storage::Host { is_seen_later: false }))
            && self.directive.value("num_gangs").is_some_and(|count| count != "1")
            && directive.has("gang")
            && self.outer_loop.is_none()
            && !self.node.all().any(is_outside)
    }

    fn reduction(&self, item: &Item, operator: &str, nest: &Nest) -> Result<Binding, Doubt> {
        let (id, ty) = (item.variable, &self.unit[item.variable].ty);
        let element = if item.sections.is_empty() { Some(&**ty) } else { ty.inner() };
        let varies = |text: &String| {
            crate::words::names(text)
                .any(|name| nest.loops.iter().any(|(own, _)| self.unit[own.variable].name == name))
        };
        let reduction = element.and_then(|ty| Reduction::new(operator, ty.element()));
        let reduction = reduction
            .filter(|_| item.is_direct() && !item.sections.as_flattened().iter().any(varies));
        let is_on_host =
            item.sections.is_empty() && matches!(self.storage.get(&id), Some(Storage::Host { .. }));
        let reduction = reduction.ok_or_else(|| {
            format!("`{item}` is no scalar or fixed array that `{operator}` can reduce")
        })?;
        Ok(Binding::Reduction(item.clone(), reduction, self.address(id).filter(|_| !is_on_host)))
    }

    /// For memory that a gang has to itself, and that `nest` writes.
    fn of_gang(&self, item: &Item, nest: &Nest) -> Result<Binding, Doubt> {
        let (id, span) =
            (item.variable, nest.loops.first().map_or(self.node.span, |(own, _)| own.node.span));
        let is_inside_gang = |own: &&Directive| match own.is_openacc() {
            true => !own.has("gang") && (own.has("worker") || own.has("vector")),
            false => {
                !std::ptr::eq(*own, self.directive)
                    && !own.has_word("distribute")
                    && !own.has_word("teams")
                    && own.has_word("parallel")
            }
        };
        let is_mention = |node: &Node| node.variable() == Some(id) && !span.holds(node.span);
        let later = self.outer_loop.map_or(span.end, |outer| outer.span.start);
        if nest.directives.first().is_some_and(is_inside_gang) {
            Ok(self.unchanged(id))
        } else if nest.loops.len() > 1
            || self.node.all().any(|node| is_mention(node) && node.span.start >= later)
        {
            Err(format!(
                "it writes `{}`, which is private to a gang, and needed outside one iteration",
                item.path
            ))
        } else {
            let is_fresh = self
                .around
                .iter()
                .any(|own| own.items("private").any(|(_, item)| item.variable == id))
                && !self.node.all().any(is_mention);
            Ok(Binding::Own(item.clone(), self.address(id).filter(|_| !is_fresh)))
        }
    }
}
