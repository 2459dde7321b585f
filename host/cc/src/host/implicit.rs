//! What a region copies though no clause of its own says so.

use super::data::{CLAUSES, Mapping};
use super::members::used_members;
use super::storage::Capturer;
use crate::analysis::reach;
use crate::directive::{Item, VariableId};
use crate::syntax::{Class, Type};

impl Capturer<'_, '_, '_> {
    /// The flags for memory of `id` that no clause of this directive names.
    fn implicit_flags(&self, id: VariableId, is_array: bool, ty: &Type) -> Vec<&'static str> {
        let unit = self.host.unit;
        let is_stray = |root: VariableId| {
            unit[root].ty.is_pointer() && self.uses.writes(root) && !self.is_visible(root, CLAUSES)
        };
        let may_change = self.uses.writes(id)
            || self.uses.changes(id)
            || self.uses.variables.keys().any(|&root| is_stray(root))
            || unit[id].is_global && !self.uses.calls.is_empty();
        match self.default() {
            _ if self.is_visible(id, "no_create") => vec!["optional"],
            Some("present") if is_array => vec!["present"],
            _ if may_change && !ty.is_const() => vec!["to", "from"],
            _ => vec!["to"],
        }
    }

    pub(super) fn add_implicit(&mut self, item: Item, ty: &Type) {
        let (id, unit) = (item.variable, self.host.unit);
        let mut flags = self.implicit_flags(id, ty.is_aggregate() || !item.sections.is_empty(), ty);
        flags.push("implicit");
        let all = &mut self.captures.mappings;
        if ty.class() != Some(Class::Record) || unit[id].extent.is_some() {
            return all.push(Mapping::new(item, flags));
        }
        let named = all.iter().filter(|own| own.item.variable == id && !own.item.is_direct());
        let named =
            Vec::from_iter(named.map(|own| String::from_iter(own.item.path.split_whitespace())));
        let members = used_members(unit, self.statement, id);
        let has_whole = members.is_none() || named.is_empty();
        if has_whole {
            let more = ["whole"].into_iter().chain(members.is_some().then_some("divisible"));
            all.push(Mapping::new(item, flags.iter().copied().chain(more).collect()));
        }
        flags.extend(has_whole.then_some("instead"));
        for (path, ty) in members.into_iter().flatten() {
            if ty.is_pointer() || !named.contains(&path) {
                let more = (ty.class() == Some(Class::Record)).then_some("whole");
                let flags = flags.iter().copied().chain(more).collect();
                all.push(Mapping::new(Item::whole(id, &path), flags));
            }
        }
    }

    /// Where OpenACC has no clause for the pointer `id`, what the loops reach is copied unless it is present.
    pub(super) fn add_inferred(&mut self, id: VariableId) -> Option<()> {
        let (unit, name) = (self.host.unit, &self.host.unit[id].name);
        let is_free = self.directive.is_openacc() && self.default().is_none();
        if !is_free || self.is_visible(id, CLAUSES) || self.is_named(id, "private") {
            return None;
        }
        let spell = |id: VariableId| match (&unit[id].name, self.is_copied(id)) {
            (name, true) => format!(
                "({{ __typeof__((void)0, {name}) __bbprof_own; __bbprof_load(&__bbprof_own, &{name}, sizeof {name}); __bbprof_own; }})"
            ),
            (name, false) => name.clone(),
        };
        let [low, high] = ["low", "high"].map(|end| format!("__bbprof_{end}{}", id.0));
        let widening = String::from_iter(reach(unit, self.statement, id, &spell)?.iter().map(|own| {
            let [test, lowest, highest] = [&own.test, &own.lowest, &own.highest];
            format!(
                "if ({test}) {{ long __bbprof_least = {lowest}, __bbprof_most = {highest}; \
                 if ({low} > {high}) {low} = {high} = __bbprof_least; \
                 {low} = __builtin_elementwise_min({low}, __bbprof_least); {high} = __builtin_elementwise_max({high}, __bbprof_most); }} "
            )
        }));
        self.captures.first += &format!(
            "long {low} = 0, {high} = -1; if (!__bbprof_is_known({name})) {{ {widening}}} "
        );
        let flags = self.implicit_flags(id, true, unit[id].ty.inner()?);
        let flags = flags.into_iter().filter(|&flag| flag != "from" || self.uses.writes(id));
        let sections = vec![[low.clone(), format!("{high} + 1 - {low}")]];
        let item = Item { sections, ..Item::whole(id, name) };
        self.captures.mappings.push(Mapping { item, flags: flags.collect(), is_inferred: true });
        Some(())
    }
}
