//! Which elements a region reaches through a pointer.
//!
//! Memory around them may not be the program's, so only accesses that are sure to happen count.

use super::dependence::known_values;
use super::loops::Loop;
use super::polynomial::Polynomial;
use super::uses::{Access, Uses};
use crate::directive::{VariableId, is_among};
use crate::syntax::{Kind, Node, Unit};

/// The subscripts of one access, as the host's C.
#[derive(PartialEq)]
pub(crate) struct Reach {
    /// Whether all loops around it have iterations.
    pub(crate) test: String,
    pub(crate) lowest: String,
    pub(crate) highest: String,
}

/// What all accesses through `pointer` in `statement` reach, if that is known before it runs.
/// `spell` gives the host's C for the value of a variable.
pub(crate) fn reach(
    unit: &Unit,
    statement: &Node,
    pointer: VariableId,
    spell: &dyn Fn(VariableId) -> String,
) -> Option<Vec<Reach>> {
    let uses = Uses::of([statement]);
    if uses.escaped.contains(&pointer) || !uses.is_invariant(pointer) {
        return None;
    }
    let known = known_values(unit, statement, &uses);
    let of = |node| Polynomial::of(unit, node, &known);
    let written = |value: &Polynomial| {
        value.variables().all(|id| uses.is_invariant(id)).then(|| value.written(spell))
    };
    let (mut sure, mut others) = (Vec::new(), Vec::new());
    for access in uses.accesses.iter().filter(|access| access.root == Some(pointer)) {
        let mut rest = of(access.subscripts.first().filter(|_| !access.is_indirect)?)?;
        let (loops, is_sure) = way_to(unit, statement, access);
        let mut own = Reach { test: "1".into(), lowest: String::new(), highest: String::new() };
        for one in loops {
            let (stride, inwards) = (rest.take(one.variable), if one.subtracts { 1 } else { -1 });
            let short = Polynomial::number((!is_among(one.relation, "<= >=")).into());
            let [first, last] = [of(one.first)?, of(one.limit)?.plus(&short, inwards)?];
            let order = if one.subtracts { ">=" } else { "<=" };
            own.test += &format!(" && {} {order} {}", written(&first)?, written(&last)?);
            let [first, last] = [written(&stride.times(&first)?)?, written(&stride.times(&last)?)?];
            own.lowest += &format!("__builtin_elementwise_min({first}, {last}) + ");
            own.highest += &format!("__builtin_elementwise_max({first}, {last}) + ");
        }
        own.lowest += &written(&rest)?;
        own.highest += &written(&rest)?;
        let all = if is_sure { &mut sure } else { &mut others };
        if !all.contains(&own) {
            all.push(own);
        }
    }
    others.iter().all(|own| sure.contains(own)).then_some(sure)
}

/// The loops around `access` that step by 1, and whether each of their iterations comes to it.
fn way_to<'a>(unit: &Unit, statement: &'a Node, access: &Access) -> (Vec<Loop<'a>>, bool) {
    let skips = |node: &Node| matches!(node.kind, Kind::Continue | Kind::Goto(_));
    let (mut loops, mut is_sure) = (Vec::new(), !statement.all().any(skips));
    let mut node = statement;
    while let Some((at, inner)) =
        node.children.iter().enumerate().find(|(_, inner)| inner.span.holds(access.node.span))
    {
        let counted = Loop::new(unit, node).ok().filter(|own| own.step.is_none() && at == 3);
        loops.extend(counted);
        is_sure &= match &node.kind {
            Kind::For => counted.is_some(),
            Kind::If | Kind::Switch | Kind::While | Kind::Other => at == 0,
            Kind::Binary(operator) if is_among(operator, "&& ||") => at == 0,
            Kind::Do => false,
            _ => true,
        };
        node = inner;
    }
    (loops, is_sure)
}
