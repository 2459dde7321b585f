//! The version of a region that runs on the host.

use std::collections::BTreeMap;

use super::Host;
use super::region::reductions;
use super::storage::{Storage, shadow};
use crate::analysis::Uses;
use crate::directive::{Directive, VariableId};
use crate::error::Result;
use crate::source::Edit;
use crate::syntax::{Kind, Node};

impl<'a> Host<'_, 'a> {
    /// clang has one for OpenMP, on the host's threads. OpenACC runs in order.
    pub(super) fn fallback(
        &mut self,
        directive: &Directive,
        node: &Node,
        storage: &BTreeMap<VariableId, Storage>,
    ) -> Result<String> {
        let (source, labels) = (&self.unit.source, node.local_labels());
        if !directive.is_openacc() {
            return Ok(format!(
                "{{ {labels}__bbprof_leave_team(); {}{} __bbprof_rejoin_team(); }}",
                source.marker(node.span.start),
                source.text(node.span)
            ));
        }
        let uses = Uses::of([node]);
        let is_own = |id: &&VariableId| {
            uses.changes(**id)
                && matches!(
                    storage[*id],
                    Storage::Host { is_seen_later: false } | Storage::OfGang(_)
                )
        };
        let shadows = String::from_iter(
            storage.keys().filter(is_own).map(|&id| shadow(self.unit, id, &self.unit[id].name)),
        );
        Ok(format!("{{ {labels}{shadows}{} }}", self.in_order(node)?))
    }

    /// An OpenACC construct as one gang of one thread runs it.
    pub(super) fn in_order(&self, node: &Node) -> Result<String> {
        let source = &self.unit.source;
        let (Some(directive), Some(statement)) = (node.directive(), node.children.first()) else {
            return Ok(";".into());
        };
        let [mut before, mut after] = reductions(self.unit, directive, |_| true);
        for (clause, item) in directive.items("private firstprivate") {
            let (id, name, [offset, bytes]) = (item.variable, &item.path, item.bytes());
            let (ty, first, start) = (
                &self.unit[id].ty,
                format!("__bbprof_first{}", id.0),
                format!("__bbprof_start{}", id.0),
            );
            let copy = |to: &str| {
                if clause.name == "private" {
                    String::new()
                } else {
                    format!(
                        "__builtin_memcpy((char *){to} + {offset}, {first} + {offset}, {bytes}); "
                    )
                }
            };
            if ty.is_pointer() && !item.sections.is_empty() {
                before += &format!(
                    "const char *{first} = (void *){name}; char *{start} = __builtin_malloc({bytes}); "
                );
                before += &(shadow(self.unit, id, &format!("(void *)({start} - {offset})"))
                    + &copy(name));
                after += &format!("__builtin_free({start}); ");
            } else {
                before += &format!(
                    "const char *{first} = (void *)&{name}; __typeof__({name}) {name}; {}",
                    copy(&format!("&{name}"))
                );
            }
        }
        let mut edits = Vec::<Edit>::new();
        for inner in statement
            .all()
            .filter(|own| matches!(own.kind, Kind::Construct(_) | Kind::Standalone(_)))
        {
            if !edits.last().is_some_and(|(span, _)| span.holds(inner.span)) {
                inner.directive().into_iter().try_for_each(|own| own.check(source))?;
                edits.push((inner.span, self.in_order(inner)?));
            }
        }
        Ok(format!(
            "{{ {before}{}{} {after}}}",
            source.marker(statement.span.start),
            source.edited(statement.span, edits)
        ))
    }
}
