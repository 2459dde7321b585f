//! The `atomic` construct. Its statement runs on a copy of its target, which is then swapped in.

use super::code::Code;
use crate::analysis::Uses;
use crate::directive::{Directive, is_among};
use crate::error::Result;
use crate::source::Edit;
use crate::syntax::{Kind, Node, Unit};

/// The parts of an atomic statement.
struct Form<'a> {
    target: &'a Node,
    /// The expression that changes it, if any does.
    update: Option<&'a Node>,
    /// What takes its value.
    result: Option<&'a Node>,
}

fn assignment(node: &Node) -> Option<[&Node; 2]> {
    match (&node.bare().kind, &node.bare().children[..]) {
        (Kind::Assignment(operator), [target, value]) if operator == "=" => Some([target, value]),
        _ => None,
    }
}

impl<'a> Form<'a> {
    fn new(unit: &Unit, directive: &Directive, statement: &'a Node) -> Option<Self> {
        let expression =
            |node: &'a Node| matches!(node.kind, Kind::Statement).then(|| node.children[0].bare());
        let of_update = |update: &'a Node, result| {
            let is_update = matches!(&update.kind, Kind::Assignment(_))
                || matches!(&update.kind, Kind::Unary(own) if is_among(own, "++ --"));
            is_update.then(|| Self {
                target: update.children[0].bare(),
                update: Some(update),
                result,
            })
        };
        let statement = statement.unbraced();
        match (&statement.kind, &statement.children[..]) {
            (Kind::Block, [a, b]) if directive.has("capture") => {
                [[a, b], [b, a]].into_iter().find_map(|[read, update]| {
                    let [result, value] = assignment(expression(read)?)?;
                    of_update(expression(update)?, Some(result))
                        .filter(|own| unit.squeezed(own.target) == unit.squeezed(value.bare()))
                })
            }
            (Kind::If, [_, change]) if directive.has("compare") && !directive.has("capture") => {
                of_update(expression(change.unbraced())?, None)
            }
            _ if directive.has("capture") => assignment(expression(statement)?)
                .and_then(|[result, value]| of_update(value.bare(), Some(result))),
            _ if directive.has("read") => {
                assignment(expression(statement)?).map(|[result, value]| Self {
                    target: value.bare(),
                    update: None,
                    result: Some(result),
                })
            }
            _ => of_update(expression(statement)?, None),
        }
    }

    /// The device's own operation for the update, and the operand that it takes.
    fn operation(&self) -> Option<(&'static str, &'static str)> {
        let (update, bytes) = (self.update?, self.target.ty.bytes());
        let (Kind::Assignment(operator) | Kind::Unary(operator)) = &update.kind else {
            return None;
        };
        let is_integral = bytes >= 4 && update.children.iter().all(|part| part.ty.is_integer());
        match operator.as_str() {
            "++" => Some(("add", "1")),
            "--" => Some(("add", "-1")),
            "+=" => Some(("add", "__bbprof_operand0")),
            "-=" => Some(("add", "0ul - __bbprof_operand0")),
            "&=" if bytes == 4 => Some(("and", "__bbprof_operand0")),
            "|=" if bytes == 4 => Some(("or", "__bbprof_operand0")),
            "^=" if bytes == 4 => Some(("xor", "__bbprof_operand0")),
            _ => None,
        }
        .filter(|_| is_integral)
    }
}

impl Code<'_, '_> {
    pub(super) fn atomic(&mut self, directive: &Directive, statement: &Node) -> Result<String> {
        let unit = self.unit;
        let form = Form::new(unit, directive, statement)
            .filter(|own| own.target.ty.bytes() <= 8 && !own.target.ty.is_aggregate());
        let help = "write it as `x op= e`, `x = e`, `v = x`, `v = x++` or `{ v = x; x op= e; }`, for a scalar of up to 8 bytes";
        let form = form.ok_or_else(|| {
            unit.source.refuse(statement.span, "this statement cannot be atomic", help)
        })?;
        let uses = Uses::of([form.target]);
        let access = uses.accesses.last().filter(|own| !own.is_indirect).and_then(|own| own.root);
        let root = form.target.variable().or(access.filter(|&id| !unit[id].ty.is_pointer()));
        if self.is_alone || root.is_some_and(|id| self.private.contains(&id)) {
            return self.text(statement);
        }
        let (mut text, mut edits, bytes) = (String::from("{"), Vec::new(), form.target.ty.bytes());
        if let Some(update) = form.update {
            update.children[1..]
                .iter()
                .try_for_each(|value| self.hoist(value, &form, &mut text, &mut edits))?;
        }
        let is_target = |node: &&Node| {
            node.span.start < node.span.end && unit.squeezed(node) == unit.squeezed(form.target)
        };
        edits.extend(
            statement
                .all()
                .filter(is_target)
                .map(|node| (node.span, "__bbprof_new.value".to_owned())),
        );
        if let Some(result) = form.result {
            text += &format!("{};", result.ty.declaration("__bbprof_taken"));
            edits.insert(0, (result.span, "__bbprof_taken".into()));
        }
        let bits = format!("unsigned {}", ["char", "short", "int", "long"][bytes.ilog2() as usize]);
        let place = format!("(__attribute__((opencl_global)) volatile {bits} *)__bbprof_place");
        text += &format!(
            "unsigned long __bbprof_place = (unsigned long)&({});",
            self.text(form.target)?
        );
        text += &format!(
            "union {{ {}; {bits} bits; }} __bbprof_new; {bits} __bbprof_old;",
            form.target.ty.declaration("value")
        );
        let fence =
            if ["seq_cst", "acq_rel", "acquire", "release"].iter().any(|own| directive.has(own)) {
                "__bbprof_fence(2);"
            } else {
                ""
            };
        let (run, line) =
            (self.text_with(statement, edits)?, unit.source.marker(statement.span.start));
        let swap = match bytes {
            4.. => format!("__bbprof_swap_{bytes}({place}, __bbprof_old, __bbprof_new.bits)"),
            _ => format!(
                "__bbprof_swap_part(__bbprof_place, {}, __bbprof_old, __bbprof_new.bits)",
                (1 << (8 * bytes)) - 1
            ),
        };
        text += &format!("{line}{fence}");
        text += &match (form.update, form.operation()) {
            (None, _) => format!("__bbprof_new.bits = *{place};{run}"),
            _ if directive.has("write") => format!("{run} *{place} = __bbprof_new.bits;"),
            (_, Some((name, operand))) => {
                format!("__bbprof_new.bits = __bbprof_{name}_{bytes}({place}, {operand});{run}")
            }
            _ => format!(
                "{bits} __bbprof_seen = *{place}; do {{ __bbprof_new.bits = __bbprof_old = __bbprof_seen;{run} __bbprof_seen = {swap}; }} while (__bbprof_seen != __bbprof_old);"
            ),
        };
        if let Some(result) = form.result {
            text += &format!("{} = __bbprof_taken;", self.text(result)?);
        }
        Ok(text + fence + "}")
    }

    /// Evaluates the parts of `value` that do not have the target just once.
    fn hoist(
        &mut self,
        value: &Node,
        form: &Form,
        text: &mut String,
        edits: &mut Vec<Edit>,
    ) -> Result<()> {
        let is_target = |node: &Node| self.unit.squeezed(node) == self.unit.squeezed(form.target);
        let is_compound = form
            .update
            .is_some_and(|update| !matches!(&update.kind, Kind::Assignment(own) if own == "="));
        if is_compound || !value.all().any(is_target) {
            let name = format!("__bbprof_operand{}", edits.len());
            *text += &format!("{} = {};", value.ty.declaration(&name), self.text(value)?);
            edits.push((value.span, name));
        } else if !is_target(value.bare()) {
            let skipped = usize::from(matches!(value.kind, Kind::Call));
            value.children[skipped..]
                .iter()
                .try_for_each(|part| self.hoist(part, form, text, edits))?;
        }
        Ok(())
    }
}
