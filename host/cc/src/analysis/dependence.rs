//! Proves that no iteration of a loop touches memory that another writes.

use std::collections::{BTreeMap, BTreeSet};

use super::loops::Loop;
use super::polynomial::Polynomial;
use super::uses::{Access, Uses};
use crate::directive::VariableId;
use crate::syntax::{Kind, Node, Type, Unit};

/// How far the length of a row may be from the limit of the loop along it.
const SLACK: i64 = 16;

struct Prover<'a> {
    unit: &'a Unit,
    own: Loop<'a>,
    uses: Uses<'a>,
    inner: Vec<Loop<'a>>,
    known: BTreeMap<VariableId, Polynomial>,
}

/// The integers of `node` that keep the value that they are declared with.
pub(super) fn known_values(
    unit: &Unit,
    node: &Node,
    uses: &Uses,
) -> BTreeMap<VariableId, Polynomial> {
    let mut known = BTreeMap::new();
    for node in node.all() {
        if let (&Kind::Declaration(id), [value]) = (&node.kind, &node.children[..])
            && !uses.reassigned.contains(&id)
            && let Some(value) = Polynomial::of(unit, value, &known)
        {
            known.insert(id, value);
        }
    }
    known
}

/// Gives the pairs of pointers that must lead to different arrays, or else why `own` may not be independent.
/// It says nothing of scalars, nor of what is `private`.
pub(crate) fn independence(
    unit: &Unit,
    own: Loop,
    private: &BTreeSet<VariableId>,
    is_pure: impl Fn(&Node) -> bool,
) -> Result<Vec<[VariableId; 2]>, String> {
    let uses = Uses::of([own.node]);
    if let Some(call) = uses.calls.iter().find(|call| !is_pure(call)) {
        return Err(format!("it calls `{}`", unit.squeezed(&call.children[0])));
    }
    let is_own = |id: VariableId| {
        (uses.declared.contains(&id) || private.contains(&id)) && !unit[id].ty.is_pointer()
    };
    let outer = Vec::from_iter(
        uses.accesses
            .iter()
            .filter(|access| access.is_indirect || !access.root.is_some_and(is_own)),
    );
    let written = BTreeSet::from_iter(
        outer.iter().filter(|access| access.is_write).map(|access| access.root),
    );
    let is_plain = |id: VariableId| uses.is_invariant(id);
    let unclear =
        outer.iter().find(|access| access.is_indirect || !access.root.is_some_and(is_plain));
    if let Some(access) = unclear.filter(|_| !written.is_empty()) {
        return Err(format!("it is not known where `{}` lies", unit.squeezed(access.node)));
    }
    let inner = own.body.all().filter_map(|node| Loop::new(unit, node).ok()).collect();
    let prover = Prover {
        unit,
        own,
        inner,
        known: known_values(unit, own.node, &uses),
        uses: Uses::of([own.node]),
    };
    let mut pairs = BTreeSet::new();
    for root in written.into_iter().flatten() {
        let (same, others): (Vec<_>, Vec<_>) =
            outer.iter().copied().partition(|access| access.root == Some(root));
        prover.check(&same)?;
        let is_restrict =
            |id: VariableId| matches!(*unit[id].ty, Type::Pointer { is_restrict: true, .. });
        let may_overlap = |pair: &[VariableId; 2]| {
            pair.iter().any(|&id| unit[id].ty.is_pointer())
                && !pair.iter().any(|&id| is_restrict(id))
        };
        pairs.extend(
            others
                .iter()
                .filter_map(|access| access.root)
                .map(|other| [root.min(other), root.max(other)])
                .filter(may_overlap),
        );
    }
    Ok(pairs.into_iter().collect())
}

/// The strides of the loops in a subscript, which of them is the one in question, and the rest of it.
type Layout = (Vec<Polynomial>, usize, Polynomial);

impl Prover<'_> {
    /// `accesses` are all those of one array, and one writes.
    fn check(&self, accesses: &[&Access]) -> Result<(), String> {
        let Some(write) = accesses.iter().find(|access| access.is_write) else { return Ok(()) };
        let mut clash = write;
        for axis in 0..write.subscripts.len() {
            let Some(layout) = self.layout(write, axis) else { continue };
            match accesses.iter().find(|other| self.layout(other, axis).as_ref() != Some(&layout)) {
                Some(other) => clash = other,
                None => return Ok(()),
            }
        }
        let [written, other] = [write, clash].map(|access| self.unit.squeezed(access.node));
        Err(match written == other {
            true => format!("several iterations may write `{written}`"),
            false => format!("`{written}` of one iteration may be `{other}` of another"),
        })
    }

    fn is_invariant(&self, value: &Polynomial) -> bool {
        value.variables().all(|id| self.uses.is_invariant(id))
    }

    /// Unless different iterations may give that subscript one value.
    fn layout(&self, access: &Access, axis: usize) -> Option<Layout> {
        let mut rest = Polynomial::of(self.unit, access.subscripts.get(axis)?, &self.known)?;
        let around = self.inner.iter().filter(|inner| inner.body.span.holds(access.node.span));
        let mut strides =
            Vec::from_iter(around.chain([&self.own]).map(|one| (one, rest.take(one.variable))));
        strides.retain(|(_, stride)| stride.as_number() != Some(0));
        strides.sort_by_key(|(_, stride)| stride.magnitude());
        let place = strides.iter().position(|(one, _)| one.variable == self.own.variable)?;
        let is_fixed =
            self.is_invariant(&rest) && strides.iter().all(|(_, stride)| self.is_invariant(stride));
        let are_nested = strides
            .windows(2)
            .all(|pair| self.fits(pair[0].0, &pair[0].1, &pair[1].1) == Some(true));
        (is_fixed && are_nested && strides[0].1.as_number().is_some())
            .then(|| (strides.into_iter().map(|(_, stride)| stride).collect(), place, rest))
    }

    /// Whether all iterations of `one`, at their `stride`, stay within one step of the `next` stride.
    fn fits(&self, one: &Loop, stride: &Polynomial, next: &Polynomial) -> Option<bool> {
        let of = |node| Polynomial::of(self.unit, node, &self.known);
        let starts_at_zero =
            of(one.first)?.as_number()? >= 0 && one.relation.starts_with('<') && !one.subtracts;
        let end = of(one.limit)?.plus(&Polynomial::number((one.relation == "<=").into()), 1)?;
        let gap = next.clone().plus(&stride.times(&end)?, -1)?;
        let is_wide = match (gap.as_number(), stride.as_number()) {
            (Some(gap), Some(stride)) => gap >= 0 && stride > 0,
            _ => (0..=SLACK)
                .any(|slack| Some(&gap) == Polynomial::default().plus(stride, slack).as_ref()),
        };
        Some(starts_at_zero && is_wide && self.is_invariant(&end))
    }
}

/// How much of what `nest` does lies next to each other along `variable`. Writes count twice.
pub(crate) fn contiguity(unit: &Unit, nest: &Node, variable: VariableId) -> usize {
    let uses = Uses::of([nest]);
    let known = known_values(unit, nest, &uses);
    let is_contiguous = |access: &&Access| {
        let last = access.subscripts.last().and_then(|last| Polynomial::of(unit, last, &known));
        last.and_then(|mut last| last.take(variable).as_number())
            .is_some_and(|stride| (1..=4).contains(&stride.unsigned_abs()))
    };
    uses.accesses.iter().filter(is_contiguous).map(|access| 1 + usize::from(access.is_write)).sum()
}
