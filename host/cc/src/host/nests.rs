//! Chooses the loops that become one range.
//!
//! Running a loop in order is always right, so that is what happens wherever there is doubt.

use std::collections::{BTreeMap, BTreeSet};

use super::region::Region;
use super::storage::{Storage, private_variables};
use crate::analysis::{Loop, Uses, independence};
use crate::device::{Axis, Binding, Kernel, Number, Work, is_pure};
use crate::directive::{Directive, Item, VariableId, is_among};
use crate::error::Result;
use crate::syntax::{Kind, Node};
use crate::words::split;

/// A loop that no one asked for is not worth a dimension, or a launch in another loop, with fewer iterations.
const SHORT: u64 = 16;

#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Independent,
    /// It has to be proved.
    Automatic,
    Sequential,
}

/// Why a loop runs in order.
pub(super) type Doubt = String;
pub(super) type Bindings = BTreeMap<VariableId, Binding>;

#[derive(Clone, Default)]
pub(super) struct Nest<'a> {
    /// From the outside in, each with the user's wish for a tile.
    pub(super) loops: Vec<(Loop<'a>, Option<&'a str>)>,
    pub(super) directives: Vec<&'a Directive>,
    /// The declarations between the loops, and the innermost body.
    pub(super) work: Vec<&'a Node>,
    /// Pointers that must lead to different arrays.
    pub(super) pairs: BTreeSet<[VariableId; 2]>,
    /// Whether no one has promised anything of its outermost loop.
    pub(super) is_strict: bool,
    pub(super) bindings: Bindings,
}

impl<'a> Region<'_, '_, 'a> {
    fn claim(&self, directive: Option<&Directive>, is_inner: bool) -> Claim {
        let is_kernels = self.directive.has_word("kernels");
        match directive {
            _ if self.directive.has_word("serial") => Claim::Sequential,
            Some(own) if own.has("seq") => Claim::Sequential,
            Some(own) if own.has("independent") => Claim::Independent,
            // SIMD lanes may rely on the order of statements.
            Some(own)
                if is_kernels
                    || own.has("auto")
                    || own.has("safelen")
                    || own.name.ends_with("target simd")
                    || own.name == "simd" =>
            {
                Claim::Automatic
            }
            Some(_) => Claim::Independent,
            None if is_kernels || is_inner => Claim::Automatic,
            None => Claim::Sequential,
        }
    }

    /// The launch of the loop `node` with those inside it, unless it has to run in order.
    pub(super) fn parallel(
        &mut self,
        node: &'a Node,
        directive: Option<&'a Directive>,
    ) -> Result<Option<String>> {
        let (claim, at) =
            (self.claim(directive, false), directive.map_or(node.span, |own| own.span));
        let is_slight = directive.is_none()
            && self.outer_loop.is_some()
            && Loop::new(self.unit, node).is_ok_and(|own| own.is_shorter_than(SHORT));
        if claim == Claim::Sequential || is_slight {
            return Ok(None);
        }
        let (mut nests, mut next, mut joined) =
            (Vec::<Nest>::new(), Some((node, directive, Vec::new())), Vec::new());
        while let Some((node, directive, between)) = next.take() {
            if let Some(own) = directive {
                joined = self.joined(own, self.claim(directive, true))?;
            }
            let (claim, tile) =
                joined.pop().unwrap_or((self.claim(directive, !nests.is_empty()), None));
            let mut nest = nests
                .last()
                .cloned()
                .unwrap_or(Nest { is_strict: claim == Claim::Automatic, ..Nest::default() });
            nest.work.pop();
            nest.work.extend(between);
            nest.directives.extend(directive);
            match self.extend(nest, node, directive, claim, tile) {
                Ok(nest) => nests.push(nest),
                Err(doubt) if nests.is_empty() => {
                    let cure = if claim == Claim::Automatic && self.directive.is_openacc() {
                        "; if it is independent, say so with `loop independent`"
                    } else {
                        ""
                    };
                    self.host.warn(at, &format!("this loop runs in order, since {doubt}{cure}"));
                    return Ok(None);
                }
                Err(doubt) => {
                    self.host.note(
                        node.span,
                        &format!("each work-item runs this loop in order, since {doubt}"),
                    );
                    break;
                }
            }
            next = self.only_loop(node);
        }
        let Some(best) = nests.last() else { return Ok(None) };
        let launch = self.launch_nest(best, at, true)?;
        let tests = best.pairs.iter().filter_map(|pair| {
            Some(format!(
                "__bbprof_are_apart({}, {})",
                self.address(pair[0])?,
                self.address(pair[1])?
            ))
        });
        let tests = Vec::from_iter(tests).join(" && ");
        if tests.is_empty() {
            return Ok(Some(launch));
        }
        let notes = self.host.remarks.notes.len();
        let otherwise = match nests.iter().rfind(|nest| nest.pairs.is_empty()) {
            Some(nest) => self.launch_nest(nest, at, false)?,
            None => {
                let own = self.node.all().find(|own| {
                    own.span.start == at.start
                        && !own.directive().is_some_and(Directive::is_compute)
                });
                self.alone(Work::Statements(vec![own.unwrap_or(node)]), at, false)?
            }
        };
        self.host.remarks.notes.truncate(notes);
        Ok(Some(format!("if ({tests}) {launch} else {otherwise}")))
    }

    /// The loops that `collapse` or `tile` gives the `claim` of `directive`, from the inside out.
    fn joined(
        &self,
        directive: &'a Directive,
        claim: Claim,
    ) -> Result<Vec<(Claim, Option<&'a str>)>> {
        let tiles = directive.value("tile").map_or(Vec::new(), |all| split(all, ','));
        let count = directive.depth().ok_or_else(|| {
            self.unit.source.refuse(directive.span, "`collapse` needs a number", "write it as one")
        })?;
        Ok((0..count).map(|at| (claim, tiles.get(at).copied().filter(|&own| own != "*"))).collect())
    }

    /// The loop that is all of the body of `outer`, but for declarations that each iteration can repeat.
    fn only_loop(
        &self,
        outer: &'a Node,
    ) -> Option<(&'a Node, Option<&'a Directive>, Vec<&'a Node>)> {
        let body = outer.children.last()?.unbraced();
        let (last, before) = if matches!(body.kind, Kind::Block) {
            body.children.split_last()?
        } else {
            (body, &[][..])
        };
        let (last, inside) = (last.unbraced(), Uses::of([last]));
        // The kernel declares what is only used as a private variable, such as an inner counter.
        let is_needed = |part: &Node| match part.kind {
            Kind::Declaration(id) => {
                !part.children.is_empty() || inside.variables.contains_key(&id)
            }
            _ => true,
        };
        let before = Vec::from_iter(before.iter().filter(|own| {
            !matches!(own.kind, Kind::Declarations) || own.children.iter().any(is_needed)
        }));
        let inner = if last.directive().is_some_and(Directive::is_of_loop) {
            last.children[0].unbraced()
        } else {
            last
        };
        let uses = Uses::of(before.iter().copied());
        let is_pure = uses.accesses.is_empty()
            && uses.calls.is_empty()
            && uses.variables.keys().all(|&id| !uses.changes(id) && !inside.changes(id));
        let is_fixed = uses
            .declared
            .iter()
            .all(|&id| inside.is_invariant(id) && !self.unit[id].ty.is_aggregate());
        (matches!(inner.kind, Kind::For)
            && is_pure
            && is_fixed
            && before.iter().all(|own| matches!(own.kind, Kind::Declarations)))
        .then_some((inner, last.directive(), before))
    }

    fn extend(
        &self,
        mut nest: Nest<'a>,
        node: &'a Node,
        directive: Option<&Directive>,
        claim: Claim,
        tile: Option<&'a str>,
    ) -> std::result::Result<Nest<'a>, Doubt> {
        let own = Loop::new(self.unit, node)?;
        if let Some((outer, _)) = nest.loops.first() {
            let (bounds, around) = (Uses::of(own.bounds()), Uses::of([outer.node]));
            let varies =
                bounds.variables.keys().any(|&id| !around.is_invariant(id) || around.writes(id));
            if varies
                || !bounds.calls.is_empty()
                || bounds.accesses.iter().any(|access| !access.subscripts.is_empty())
            {
                return Err(
                    "its bounds may differ from one iteration of the outer loop to the next".into(),
                );
            }
            if claim == Claim::Sequential || claim == Claim::Automatic && own.is_shorter_than(SHORT)
            {
                return Err("it is short, or `seq`".into());
            }
        }
        let reached = self.host.device.reached(own.body);
        for inner in own.body.all().chain(reached.iter().flat_map(|(_, body)| body.all())) {
            let name = inner.callee().or(inner.directive().map(|own| own.name.as_str()));
            if let Some(name) =
                name.filter(|name| is_among(name, "omp_get_thread_num omp_get_team_num critical"))
            {
                return Err(format!("it uses `{name}`"));
            }
        }
        if claim == Claim::Automatic {
            let reduced = directive
                .iter()
                .flat_map(|own| own.items("reduction"))
                .map(|(_, item)| item.variable);
            let private = directive
                .map(private_variables)
                .unwrap_or_default()
                .into_iter()
                .chain(reduced)
                .collect();
            nest.pairs.extend(independence(self.unit, own, &private, is_pure)?);
        }
        nest.loops.push((own, tile));
        nest.work.push(own.body);
        nest.bindings = self.bindings(&nest)?;
        Ok(nest)
    }

    /// With a number of gangs and no loop for them, each runs all of `statement`, which only reductions and atomics can show.
    pub(super) fn of_gangs(&mut self, statement: &'a Node) -> Result<Option<String>> {
        let is_array = |(_, item): (_, &Item)| {
            !item.sections.is_empty() || self.unit[item.variable].ty.is_aggregate()
        };
        let has_loops = statement.all().filter_map(Node::directive).any(Directive::is_of_loop);
        // Only a kernel gives an array the first value of a reduction.
        let reduces_array = !has_loops && self.directive.items("reduction").any(is_array);
        let count = self.directive.value("num_gangs").filter(|&count| count != "1");
        let count = count.filter(|_| self.directive.has_word("parallel"));
        let Some(count) = count.or(reduces_array.then_some("1")) else { return Ok(None) };
        let (uses, inner) =
            (Uses::of([statement]), Vec::from_iter(statement.all().filter_map(Node::directive)));
        let is_for_gangs = |own: &&Directive| {
            own.is_of_loop()
                && (own.has("gang")
                    || !["worker", "vector", "seq"].iter().any(|level| own.has(level)))
        };
        let is_seen =
            self.directive.has("reduction") || inner.iter().any(|own| own.name == "atomic");
        if !is_seen
            || inner.iter().any(is_for_gangs)
            || !uses.calls.iter().all(|call| is_pure(call))
        {
            return Ok(None);
        }
        let nest =
            Nest { work: vec![statement], directives: vec![self.directive], ..Nest::default() };
        let bindings = uses.variables.keys().map(|&id| match self.storage.get(&id) {
            Some(Storage::Host { is_seen_later: false }) => Ok((id, Binding::Value)),
            _ => Ok((id, self.binding(id, &nest, &uses)?)),
        });
        let Ok(bindings) = bindings.collect::<std::result::Result<_, Doubt>>() else {
            return Ok(None);
        };
        let count = Vec::from_iter(split(count, ',').iter().map(|own| format!("(long)({own})")))
            .join(" * ");
        let axes = vec![Axis {
            variable: None,
            first: Number::Constant(0),
            step: Number::Constant(1),
            count,
            tile: "0".into(),
        }];
        self.host.note(self.node.span, "each gang is a work-item");
        let kernel = Kernel {
            function: self.host.function,
            at: self.node.span,
            axes,
            work: Work::Statements(nest.work),
            bindings,
            group: "0".into(),
        };
        self.launch(&kernel).map(Some)
    }
}
