//! How control and the values of scalars pass through statements.

use super::uses::{Mode, Uses};
use crate::directive::{VariableId, is_among};
use crate::syntax::{Class, Kind, Node};

/// Follows whether one variable has been set.
struct Tracker<'a> {
    variable: VariableId,
    /// After this, it counts as unset.
    spoiler: Option<&'a Node>,
}

impl Tracker<'_> {
    /// Whether it is set after `node`. Nothing, if `node` may read it unset.
    fn after(&self, node: &Node, is_set: bool) -> Option<bool> {
        let spoils = self.spoiler.is_some_and(|spoiler| node.span.holds(spoiler.span));
        let in_order = |nodes: &[Node], is_set| {
            nodes.iter().try_fold(is_set, |is_set, next| self.after(next, is_set))
        };
        let is_private = |node: &Node| {
            node.directive().is_some_and(|own| {
                own.items("private").any(|(_, item)| item.variable == self.variable)
            })
        };
        match (&node.kind, &node.children[..]) {
            _ if self.spoiler.is_some_and(|spoiler| std::ptr::eq(spoiler, node)) => Some(false),
            _ if is_private(node) => Some(is_set),
            (Kind::Assignment(operator), [target, value])
                if operator == "=" && target.variable() == Some(self.variable) =>
            {
                self.after(value, is_set).map(|_| true)
            }
            (Kind::Variable(id) | Kind::Extent(id), _) => {
                (is_set || *id != self.variable).then_some(is_set)
            }
            (Kind::Declaration(id), all) if *id == self.variable => {
                in_order(all, is_set).map(|_| true)
            }
            (Kind::If, [test, arms @ ..]) => {
                let is_set = self.after(test, is_set)?;
                let each =
                    arms.iter().map(|arm| self.after(arm, is_set)).collect::<Option<Vec<_>>>()?;
                Some(each.iter().all(|&own| own) && (is_set || arms.len() > 1))
            }
            (Kind::For, [start, test, step, body]) => {
                let is_set = self.after(start, is_set)? && !spoils;
                [test, body, step]
                    .iter()
                    .try_for_each(|part| self.after(part, is_set).map(drop))?;
                Some(is_set)
            }
            (Kind::Binary(operator), all) if !is_among(operator, "&& ||") => in_order(all, is_set),
            (
                Kind::Block
                | Kind::Statement
                | Kind::Construct(_)
                | Kind::Declarations
                | Kind::Declaration(_)
                | Kind::Parentheses,
                all,
            ) => in_order(all, is_set),
            (Kind::Label(_) | Kind::Case, all) => in_order(all, false),
            (_, all) => {
                let is_set = is_set && !spoils;
                all.iter().try_for_each(|part| self.after(part, is_set).map(drop)).map(|()| is_set)
            }
        }
    }
}

/// Whether `nodes` may read the value that `variable` had before them.
pub(crate) fn is_exposed<'a>(
    variable: VariableId,
    nodes: impl IntoIterator<Item = &'a Node>,
) -> bool {
    let tracker = Tracker { variable, spoiler: None };
    nodes.into_iter().try_fold(false, |is_set, node| tracker.after(node, is_set)).is_none()
}

/// Whether nothing in the function's `body` reads what `statement` leaves in its local `variable`.
pub(crate) fn is_dead_after(variable: VariableId, statement: &Node, body: &Node) -> bool {
    let takes_address = |node: &Node| matches!(&node.kind, Kind::Unary(own) if own == "&" && node.children[0].variable() == Some(variable));
    Tracker { variable, spoiler: Some(statement) }.after(body, true).is_some()
        && !body.all().any(takes_address)
}

/// Whether a `break` in `node` leads out of it, or with `or_continues` a `continue`.
pub(crate) fn leaves(node: &Node, or_continues: bool) -> bool {
    fn search(node: &Node, breaks: bool, continues: bool) -> bool {
        match node.kind {
            Kind::Break => breaks,
            Kind::Continue => continues,
            _ if node.is_loop() => false,
            _ => node.children.iter().any(|child| {
                search(child, breaks && !matches!(node.kind, Kind::Switch), continues)
            }),
        }
    }
    search(node, true, or_continues)
}

/// A `return` in `node`, or a `goto` that leads out of it.
pub(crate) fn stray_jump(node: &Node) -> Option<&Node> {
    let has_label = |name: &String| {
        node.all().any(|other| matches!(&other.kind, Kind::Label(own) if own == name))
    };
    node.all().find(|jump| match &jump.kind {
        Kind::Goto(label) => !label.as_ref().is_some_and(has_label),
        kind => matches!(kind, Kind::Return),
    })
}

/// The operator, if all that `body` does with `variable` is to gather values in it.
pub(crate) fn reduction_of(variable: VariableId, body: &Node) -> Option<&'static str> {
    let is_own = |node: &Node| node.variable() == Some(variable);
    let is_free = |node: &Node| !Uses::of([node]).variables.contains_key(&variable);
    let operator = |spelled: &str| {
        ["+", "*", "&", "|", "^", "&&", "||"]
            .into_iter()
            .find(|&own| own == spelled.replace('-', "+"))
    };
    let update = |node: &Node| match (&node.kind, &node.children[..]) {
        (Kind::Unary(own), [target]) if is_among(own, "++ --") && is_own(target) => Some("+"),
        // A sum of fractions in an integer would be rounded at each step.
        (Kind::Assignment(_), [target, value])
            if target.ty.is_integer() && !value.bare().ty.is_integer() =>
        {
            None
        }
        (Kind::Assignment(_), [target, _])
            if target.ty.class().is_none_or(|class| class == Class::Bool) =>
        {
            None
        }
        (Kind::Assignment(own), [target, value]) if is_own(target) && own != "=" => {
            operator(own.trim_end_matches('=')).filter(|_| is_free(value))
        }
        (Kind::Assignment(_), [target, value]) if is_own(target) => {
            match (&value.bare().kind, &value.bare().children[..]) {
                (Kind::Binary(own), [a, b])
                    if is_own(a) && is_free(b) || is_own(b) && is_free(a) && own != "-" =>
                {
                    operator(own).filter(|own| own.len() == 1)
                }
                (Kind::Call, [_, a, b]) if is_own(a) && is_free(b) || is_own(b) && is_free(a) => {
                    ["max", "min"].into_iter().find(|own| {
                        value.bare().callee().is_some_and(|name| name.trim_matches('f') == *own)
                    })
                }
                _ => None,
            }
        }
        _ => None,
    };
    let statements = body.all().filter(|node| matches!(node.kind, Kind::Statement));
    let updates = Vec::from_iter(
        statements.filter_map(|node| Some((node.span, update(node.children[0].bare())?))),
    );
    let is_in_update = |node: &Node| updates.iter().any(|(span, _)| span.holds(node.span));
    let is_pure = body.all().filter(|node| is_own(node)).all(is_in_update)
        && !Uses::of([body]).has(variable, Mode::Atomic);
    updates
        .first()
        .map(|&(_, first)| first)
        .filter(|&first| is_pure && updates.iter().all(|&(_, own)| own == first))
}
