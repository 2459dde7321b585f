//! Chooses the loops that become one range, and what each variable is in its kernel.
//!
//! Running a loop in order is always right, so that is what happens wherever there is doubt.

use std::collections::{BTreeMap, BTreeSet};

use super::region::Region;
use super::storage::{Storage, private_variables};
use crate::analysis::{
    Loop, Mode, Uses, contiguity, independence, is_dead_after, is_exposed, reduction_of,
};
use crate::device::{Axis, Binding, Kernel, Reduction, Work, is_pure};
use crate::directive::{Directive, Item, VariableId, is_among};
use crate::error::Result;
use crate::source::Span;
use crate::syntax::{Kind, Node};
use crate::words::{constant, split};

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
type Doubt = String;
type Bindings = BTreeMap<VariableId, Binding>;

#[derive(Clone, Default)]
struct Nest<'a> {
    /// From the outside in, each with the user's wish for a tile.
    loops: Vec<(Loop<'a>, Option<&'a str>)>,
    directives: Vec<&'a Directive>,
    /// The declarations between the loops, and the innermost body.
    work: Vec<&'a Node>,
    /// Pointers that must lead to different arrays.
    pairs: BTreeSet<[VariableId; 2]>,
    /// Whether no one has promised anything of its outermost loop.
    is_strict: bool,
    bindings: Bindings,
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
        let count = directive
            .value("collapse")
            .map_or(Some(1), |count| u8::try_from(constant(count)?).ok());
        let count = count.ok_or_else(|| {
            self.unit.source.refuse(directive.span, "`collapse` needs a number", "write it as one")
        })?;
        Ok((0..tiles.len().max(count.into()))
            .map(|at| (claim, tiles.get(at).copied().filter(|&own| own != "*")))
            .collect())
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
        let (last, before) = (last.unbraced(), Vec::from_iter(before));
        let inner = if last.directive().is_some_and(Directive::is_of_loop) {
            last.children[0].unbraced()
        } else {
            last
        };
        let (uses, inside) = (Uses::of(before.iter().copied()), Uses::of([last]));
        let is_pure = uses.accesses.is_empty()
            && uses.calls.is_empty()
            && uses.variables.keys().all(|&id| !uses.changes(id) && !inside.changes(id));
        let is_fixed =
            uses.declared.iter().all(|&id| !inside.changes(id) && !self.unit[id].ty.is_aggregate());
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
            let varies = bounds.variables.keys().any(|&id| {
                around.changes(id) || around.declared.contains(&id) || around.writes(id)
            });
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

    fn bindings(&self, nest: &Nest<'a>) -> std::result::Result<Bindings, Doubt> {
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
    fn check_dead(&self, id: VariableId, nest: &Nest) -> std::result::Result<(), Doubt> {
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

    fn binding(
        &self,
        id: VariableId,
        nest: &Nest<'a>,
        uses: &Uses,
    ) -> std::result::Result<Binding, Doubt> {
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

    fn reduction(
        &self,
        item: &Item,
        operator: &str,
        nest: &Nest,
    ) -> std::result::Result<Binding, Doubt> {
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
    fn of_gang(&self, item: &Item, nest: &Nest) -> std::result::Result<Binding, Doubt> {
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

    /// With a number of gangs and no loop for them, each runs all of `statement`, which only reductions and atomics can show.
    pub(super) fn of_gangs(&mut self, statement: &'a Node) -> Result<Option<String>> {
        let Some(count) =
            self.directive.value("num_gangs").filter(|_| self.directive.has_word("parallel"))
        else {
            return Ok(None);
        };
        let (uses, inner) =
            (Uses::of([statement]), Vec::from_iter(statement.all().filter_map(Node::directive)));
        let is_for_gangs = |own: &&Directive| {
            own.is_of_loop()
                && (own.has("gang")
                    || !["worker", "vector", "seq"].iter().any(|level| own.has(level)))
        };
        let is_seen =
            self.directive.has("reduction") || inner.iter().any(|own| own.name == "atomic");
        if count == "1"
            || !is_seen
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
            first: "0".into(),
            step: "1".into(),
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

    /// Counts the iterations of one loop on the host. Those of an inner one are not counted if `outer` has none.
    fn axis(&mut self, at: usize, own: &Loop<'a>, tile: Option<&str>) -> Result<(String, Axis)> {
        let [first, step, limit, count] =
            ["first", "step", "limit", "count"].map(|part| format!("__bbprof_{part}_{at}"));
        let runs =
            at.checked_sub(1).map_or("1".into(), |outer| format!("__bbprof_count_{outer} > 0"));
        let (sign, ty) =
            (if own.subtracts { "-" } else { "" }, self.unit[own.variable].ty.declaration(""));
        let written_step = own.step.map_or(Ok("1".into()), |step| self.value(step, ""))?;
        let distance = match own.relation {
            "<" => format!("{limit} - {first} + {step} - 1"),
            ">" => format!("{limit} - {first} + {step} + 1"),
            "!=" => format!("{limit} - {first}"),
            _ => format!("{limit} - {first} + {step}"),
        };
        let text = format!(
            "__int128 {first} = 0; long {step} = 0, {count} = 0; if ({runs}) {{ {first} = ({ty}){}; {step} = {sign}(long){written_step}; __int128 {limit} = ({}){}; \
             if ({step} && {first} {} {limit}) {count} = ({distance}) / {step}; }} ",
            self.value(own.first, "")?,
            own.limit.ty.declaration(""),
            self.value(own.limit, "")?,
            own.relation
        );
        let number = |node: &Node| {
            if let Kind::Integer(value) = node.bare().kind { Some(value) } else { None }
        };
        let first = number(own.first).map_or(first, |value| value.to_string());
        let step = own.step.map_or(Some(1), number).map_or(step, |value| format!("{sign}{value}"));
        Ok((
            text,
            Axis {
                variable: Some(own.variable),
                first,
                step,
                count,
                tile: format!("({})", tile.unwrap_or("0")),
            },
        ))
    }

    fn launch_nest(&mut self, nest: &Nest<'a>, at: Span, is_noted: bool) -> Result<String> {
        let (mut text, mut axes) = (self.unit.source.marker(at.start), Vec::new());
        for (place, (own, tile)) in nest.loops.iter().enumerate() {
            let (counting, axis) = self.axis(place, own, *tile)?;
            text += &counting;
            axes.push(axis);
        }
        let score = |&place: &usize| {
            contiguity(self.unit, nest.loops[0].0.node, nest.loops[place].0.variable)
        };
        let fastest = (0..axes.len()).max_by_key(score).unwrap_or(0);
        axes[fastest..].rotate_left(1);
        axes.reverse();
        let all = || nest.directives.iter().rev().chain(self.around.iter().rev());
        let sizes = ["vector vector_length num_threads thread_limit", "worker num_workers"]
            .map(|names| all().find_map(|own| names.split(' ').find_map(|name| own.value(name))));
        let group = sizes[0]
            .map_or("0".into(), |size| format!("(long)({size}) * ({})", sizes[1].unwrap_or("1")));
        if is_noted {
            let unused = BTreeSet::from_iter(all().flat_map(|own| &own.clauses).map(|own| own.name.as_str()).filter(|name| is_among(name, "num_gangs num_teams schedule dist_schedule simdlen aligned nontemporal proc_bind")));
            self.host.note(at, &self.describe(nest, &axes, &unused));
        }
        let kernel = Kernel {
            function: self.host.function,
            at,
            axes,
            work: Work::Statements(nest.work.clone()),
            bindings: nest.bindings.clone(),
            group,
        };
        Ok(format!("{{{text}{}}}", self.launch(&kernel)?))
    }

    fn describe(&self, nest: &Nest, axes: &[Axis], unused: &BTreeSet<&str>) -> String {
        let name = |id: VariableId| format!("`{}`", self.unit[id].name);
        let range = Vec::from_iter(axes.iter().filter_map(|axis| axis.variable).map(name));
        let fastest = if range.len() > 1 { ", the first fastest" } else { "" };
        let mut parts = vec![format!("a kernel runs over {}{fastest}", range.join(" by "))];
        parts.extend(nest.bindings.iter().filter_map(|(&id, binding)| match binding {
            Binding::Reduction(item, own, _) => {
                Some(format!("`{item}` is reduced by {} through local memory", own.operator))
            }
            Binding::Own(..) => Some(format!("each work-item has its own {}", name(id))),
            Binding::Shared => Some(format!("all share {}", name(id))),
            _ => None,
        }));
        parts.extend(nest.pairs.iter().map(|&[a, b]| {
            format!("less is parallel if {} and {} are one array", name(a), name(b))
        }));
        parts.extend(
            unused.iter().map(|clause| format!("`{clause}` gives way to the device's own choice")),
        );
        parts.join("; ")
    }
}
