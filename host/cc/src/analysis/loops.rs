//! A `for` whose iterations can be counted before it starts.

use super::flow::{leaves, stray_jump};
use super::uses::Uses;
use crate::directive::{VariableId, is_among};
use crate::syntax::{Kind, Node, Unit};

#[derive(Clone, Copy)]
pub(crate) struct Loop<'a> {
    pub(crate) node: &'a Node,
    pub(crate) body: &'a Node,
    pub(crate) variable: VariableId,
    pub(crate) first: &'a Node,
    /// How the variable compares with the limit while the loop goes on.
    pub(crate) relation: &'a str,
    pub(crate) limit: &'a Node,
    /// Unless it is 1.
    pub(crate) step: Option<&'a Node>,
    pub(crate) subtracts: bool,
}

impl<'a> Loop<'a> {
    /// Or why its iterations cannot be counted.
    pub(crate) fn new(unit: &Unit, node: &'a Node) -> Result<Self, String> {
        let own = Self::of_header(unit, node)
            .ok_or("it does not step one integer up or down to a limit")?;
        let (inside, bounds) = (Uses::of([own.body]), Uses::of(own.bounds()));
        let changed =
            bounds.variables.keys().chain([&own.variable]).find(|&&id| inside.changes(id));
        if let Some(&id) = changed {
            return Err(format!("its body changes `{}`", unit[id].name));
        }
        if bounds.variables.keys().any(|&id| bounds.changes(id) || id == own.variable) {
            return Err("its bounds change as it runs".into());
        }
        match leaves(own.body, false) || stray_jump(own.body).is_some() {
            true => Err("it may end early".into()),
            false => Ok(own),
        }
    }

    fn of_header(unit: &Unit, node: &'a Node) -> Option<Self> {
        let (Kind::For, [start, test, next, body]) = (&node.kind, &node.children[..]) else {
            return None;
        };
        let (variable, first) = match (&start.bare().kind, &start.bare().children[..]) {
            (Kind::Declarations, [Node { kind: Kind::Declaration(id), children, .. }]) => {
                (*id, children.first()?)
            }
            (Kind::Assignment(operator), [target, first]) if operator == "=" => {
                (target.variable()?, first)
            }
            _ => return None,
        };
        let is_own = |node: &Node| node.variable() == Some(variable);
        let (Kind::Binary(operator), [a, b]) = (&test.bare().kind, &test.bare().children[..])
        else {
            return None;
        };
        let mirrored = [("<", ">"), ("<=", ">="), (">", "<"), (">=", "<="), ("!=", "!=")];
        let &(direct, mirrored) = mirrored.iter().find(|(own, _)| own == operator)?;
        let (relation, limit) =
            if is_own(a) { (direct, b) } else { is_own(b).then_some((mirrored, a))? };
        let (operator, step) = match (&next.bare().kind, &next.bare().children[..]) {
            (Kind::Unary(operator), [target]) if is_own(target) => (operator, None),
            (Kind::Assignment(operator), [target, step]) if is_own(target) && operator != "=" => {
                (operator, Some(step))
            }
            (Kind::Assignment(_), [target, sum]) if is_own(target) => {
                match (&sum.bare().kind, &sum.bare().children[..]) {
                    (Kind::Binary(operator), [a, step]) if is_own(a) => (operator, Some(step)),
                    (Kind::Binary(operator), [step, b]) if is_own(b) && operator == "+" => {
                        (operator, Some(step))
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        let own = Self {
            node,
            body,
            variable,
            first,
            relation,
            limit,
            step,
            subtracts: operator.starts_with('-'),
        };
        let is_integral =
            unit[variable].ty.is_integer() && own.bounds().all(|bound| bound.ty.is_integer());
        (is_integral && is_among(operator, "++ -- += -= + -")).then_some(own)
    }

    pub(crate) fn bounds(&self) -> impl Iterator<Item = &'a Node> + use<'a> {
        [self.first, self.limit].into_iter().chain(self.step)
    }

    /// Whether it plainly has fewer iterations than `count`.
    pub(crate) fn is_shorter_than(&self, count: u64) -> bool {
        matches!((&self.first.bare().kind, &self.limit.bare().kind), (&Kind::Integer(a), &Kind::Integer(b)) if a.abs_diff(b) < count)
    }
}
