//! `use_device` and its kin, which give the host's code the device's addresses.

use super::{Host, begin};
use crate::directive::Directive;
use crate::syntax::{Kind, Node};
use crate::words::literal;

impl Host<'_, '_> {
    /// The host's C that makes the names in those clauses stand for the device's memory in `statement`.
    pub(super) fn device_addresses(&mut self, directive: &Directive, statement: &Node) -> String {
        let unit = self.unit;
        let (mut before, mut inside, mut after) = (String::new(), String::new(), String::new());
        let items = directive.items("use_device use_device_ptr use_device_addr");
        for (at, (_, item)) in items.enumerate() {
            let (path, address) =
                (&item.path, format!("__bbprof_used{}_{at}", directive.span.start));
            let squeezed = String::from_iter(path.split_whitespace());
            let mentions = Vec::from_iter(statement.all().filter(|node| {
                matches!(node.kind, Kind::Variable(_) | Kind::Member { .. } | Kind::Subscript)
                    && node.all().any(|part| part.variable() == Some(item.variable))
                    && unit.squeezed(node) == squeezed
            }));
            let ty = item.is_direct().then(|| &unit[item.variable].ty);
            let Some(ty) = ty.or(mentions.first().map(|node| &node.ty)) else { continue };
            let (taken, followed) = if ty.inner().is_some() { ("", "") } else { ("&", "*") };
            let is_demanded = directive.is_openacc() && !directive.has("if_present");
            let name = if is_demanded { literal(path) } else { "0".into() };
            before += &format!("__typeof__({taken}{path} + 0) {address} = {taken}{path}; ");
            inside += &format!("{address} = __bbprof_to_device({name}, {address}, 0); ");
            // A directive inside can name it too.
            if item.is_direct() && taken.is_empty() {
                after += &format!("__typeof__({address}) {path} = {address}; ");
            } else {
                let edits =
                    mentions.iter().map(|node| (node.span, format!("({followed}{address})")));
                self.words.extend(edits);
            }
        }
        if before.is_empty() {
            return before;
        }
        let (site, begin) = (self.site(directive, None), begin(directive));
        format!("{before}{{ {site}if ({begin}) {{ {inside}__bbprof_end(); }} }} {after}")
    }
}
