//! Finds loops whose trips can be read off an induction variable, so that they cost nothing to
//! count.
//!
//! A 32-bit variable with a constant step repeats after P = 2³² / gcd(step, 2³²) trips. Its change
//! gives the trips exactly if there are at most P of them, which holds in two cases:
//!
//! - The loop's only exit compares it with something invariant. If that test has not ended the loop
//!   in P trips, it never will.
//! - The step is odd, so the variable takes every value, and some exit is taken when it equals an
//!   invariant.
//!
//! A 64-bit variable with a small step cannot come round in the lifetime of a device.
//!
//! A variable that is only shifted, as in a tree reduction, tells no trips. But it stops changing
//! after 32 of them, so a loop whose only exit tests it is short.

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::{BlockId, Function, LoopId, Table};
use rustc_hash::FxHashMap;

use crate::describe::Shape;
use crate::describe::registers::{self, Writers};
use crate::edit::emit;
use crate::edit::{Instruction, words};

/// How many copies, additions and logical operations are followed.
const DEPTH: usize = 4;
/// A 64-bit variable whose step has at most this many trailing zeros has a period of 2⁵⁶ or more.
const WIDE_STEP_ZEROS: u32 = 8;

/// The counted loops of one function.
#[derive(Default)]
pub(super) struct Trips<'a> {
    loops: FxHashMap<LoopId, Counted<'a>>,
    /// Each block's position in reverse postorder.
    order: Table<BlockId, u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Counted<'a> {
    /// The block that steps the variable once in each trip, unless the step is a shift.
    pub(super) block: Option<BlockId>,
    /// Whether the loop makes fewer than 2³² trips, so that 32-bit counters in it cannot wrap.
    pub(super) is_short: bool,
    variable: &'a str,
    bits: u32,
    step: i64,
}

impl<'a> Trips<'a> {
    pub(super) fn new<'w>(
        code: &'a str,
        function: &Function,
        shape: &Shape,
        writers: impl FnOnce() -> &'w Writers<'a>,
    ) -> Self
    where
        'a: 'w,
    {
        if function.edges.iter().all(|edge| edge.to.block().is_none_or(|to| to > edge.from)) {
            return Self::default();
        }
        let flow = Flow::new(function);
        let loops = Loops::new(&flow);
        let mut order = Table::filled(0, function.blocks.len());
        let mut members = Table::<LoopId, Vec<BlockId>>::filled(Vec::new(), loops.all.len());
        for (position, block) in (0..).zip(flow.reverse_postorder()) {
            order[block] = position;
            loops.of_block[block].into_iter().for_each(|id| members[id].push(block));
        }
        loops.all.iter().filter_map(|inner| inner.parent).for_each(|outer| members[outer].clear());
        let writers = writers();
        let counted = members.entries().filter_map(|(id, blocks)| {
            let body = Body::new(code, shape, &flow, &loops, id, blocks, &order)?;
            Some((id, body.tested(writers).or_else(|| body.wide(writers))?))
        });
        Self { loops: counted.collect(), order }
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = BlockId> {
        self.loops.values().filter_map(|counted| counted.block)
    }

    pub(super) fn of(&self, id: LoopId) -> Option<Counted<'a>> {
        self.loops.get(&id).copied()
    }

    /// Adds the visits of `counted.block` since the loop was entered to `sum`, on an edge that
    /// leaves the loop from `last`.
    pub(super) fn add_visits(
        &self,
        out: &mut String,
        id: LoopId,
        counted: Counted,
        last: BlockId,
        sum: &str,
    ) {
        let Counted { variable, bits, step, .. } = counted;
        let (scratch, start) = (if bits == 32 { "%__bb_t0" } else { "%__bb_d0" }, id.0);
        // The whole trips before the last one are fewer than the period, so they are what is solved.
        let stepped = counted.block.is_some_and(|block| self.order[block] <= self.order[last]);
        emit!(out, "sub.s{bits} {scratch}, {variable}, %__bb_start{start};");
        if stepped {
            emit!(out, "sub.s{bits} {scratch}, {scratch}, {step};");
        }
        let zeros = step.trailing_zeros();
        let inverse = inverse(step >> zeros) << (64 - bits) >> (64 - bits);
        if inverse != 1 {
            emit!(out, "mul.lo.s{bits} {scratch}, {scratch}, {inverse};");
        }
        if zeros > 0 {
            emit!(out, "shr.u{bits} {scratch}, {scratch}, {zeros};");
        }
        if bits == 32 {
            emit!(out, "cvt.u64.u32 %__bb_d0, %__bb_t0;");
        }
        emit!(out, "add.u64 {sum}, {sum}, %__bb_d0;");
        if stepped {
            emit!(out, "add.u64 {sum}, {sum}, 1;");
        }
    }
}

impl Counted<'_> {
    pub(super) fn declare(&self, out: &mut String, id: LoopId) {
        let (bits, start) = (self.bits, id.0);
        emit!(out, ".reg .b{bits} %__bb_start{start};");
    }

    /// Notes the variable, on an edge into the loop.
    pub(super) fn enter(&self, out: &mut String, id: LoopId) {
        let (bits, start, variable) = (self.bits, id.0, self.variable);
        emit!(out, "mov.b{bits} %__bb_start{start}, {variable};");
    }
}

/// The inverse of `odd` modulo 2⁶⁴. Each of Newton's steps doubles the bits that are right.
fn inverse(odd: i64) -> i64 {
    (0..5).fold(odd, |x, _| x.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(x))))
}

/// A place in one trip: a block's position, and a statement's.
type Time = (u32, usize);

#[derive(Clone, Copy)]
struct Write {
    instruction: Instruction,
    block: BlockId,
    time: Time,
}

/// An innermost loop with one entry. Without its back edges, it has no cycle.
struct Body<'a> {
    code: &'a str,
    /// Each register written in the loop, with the write if there is just one and every trip that
    /// goes on makes it.
    writes: FxHashMap<&'a str, Option<Write>>,
    /// The predicates of the exits that every trip tests, with the value that stays in the loop.
    tests: Vec<(&'a str, bool, Time)>,
    exits: usize,
    is_outermost: bool,
}

impl<'a> Body<'a> {
    fn new(
        code: &'a str,
        shape: &Shape,
        flow: &Flow,
        loops: &Loops,
        id: LoopId,
        blocks: &[BlockId],
        order: &Table<BlockId, u32>,
    ) -> Option<Self> {
        let header = *blocks.first().filter(|&&header| header != BlockId::ENTRY)?;
        let is_inside = |edge| loops.of_edge[edge] == Some(id);
        let mut body = Self {
            code,
            writes: FxHashMap::default(),
            tests: Vec::new(),
            exits: 0,
            is_outermost: loops.all[id].parent.is_none(),
        };
        // A block is on every trip unless an edge from an earlier one leads past it.
        let mut furthest = 0;
        for &block in blocks {
            if block != header && !flow.incoming(block).iter().all(|&edge| is_inside(edge)) {
                return None;
            }
            let (cut, on_every_trip) = (&shape.cuts[block], furthest <= order[block]);
            let mut last = None;
            for at in cut.statements.clone() {
                let Some(instruction) = shape.routine.statements[at].instruction() else {
                    continue;
                };
                let write = Write { instruction, block, time: (order[block], at) };
                let is_sure = on_every_trip && instruction.guard.is_none();
                for name in registers::written(code, instruction) {
                    let entry = body.writes.entry(name);
                    entry.and_modify(|known| *known = None).or_insert(is_sure.then_some(write));
                }
                last = Some(write);
            }
            for &edge in flow.outgoing(block) {
                match flow.function.edges[edge].to.block().filter(|_| is_inside(edge)) {
                    Some(to) if to == header => furthest = u32::MAX,
                    Some(to) => furthest = furthest.max(order[to]),
                    None => body.exits += 1,
                }
            }
            if let (Some(last), [taken], Some(onward)) = (last, &cut.taken[..], cut.onward)
                && let Some(guard) = last.instruction.guard
                && on_every_trip
                && is_inside(taken.edge) != is_inside(onward)
            {
                body.tests.push((
                    &code[guard.name],
                    is_inside(taken.edge) != guard.negated,
                    last.time,
                ));
            }
        }
        Some(body)
    }

    /// The write that gives `name` its value at `time`, if that is in the same trip.
    fn earlier(&self, name: &str, time: Time) -> Option<Write> {
        self.writes.get(name).copied().flatten().filter(|write| write.time < time)
    }

    /// `name` at `time`, as some register's value at the start of the trip plus a constant.
    fn trace(&self, mut name: &'a str, mut time: Time, bits: u32) -> Option<(&'a str, i64)> {
        let mut offset = 0i64;
        for _ in 0..=DEPTH {
            let write = (*self.writes.get(name)?)?;
            if write.time >= time {
                return Some((name, offset));
            }
            let (mnemonic, kind) = self.code[write.instruction.opcode].split_once('.')?;
            kind.strip_prefix(['b', 's', 'u']).filter(|width| width.parse() == Ok(bits))?;
            let operands: Vec<&str> =
                words::operands(&self.code[write.instruction.operands]).collect();
            let (source, step) = match (mnemonic, &operands[..]) {
                ("mov", &[to, from]) if to == name => (from, 0),
                ("add", &[to, from, by]) if to == name => (from, words::integer(by)?),
                ("sub", &[to, from, by]) if to == name => {
                    (from, words::integer(by)?.wrapping_neg())
                }
                _ => return None,
            };
            (name, time, offset) = (source, write.time, offset.wrapping_add(step));
        }
        None
    }

    fn induction(&self, variable: &'a str, bits: u32, writers: &Writers) -> Option<Counted<'a>> {
        let (root, step) = self.trace(variable, (u32::MAX, 0), bits)?;
        let step = step << (64 - bits) >> (64 - bits);
        let block = (*self.writes.get(variable)?)?.block;
        let is_sound = root == variable && step != 0 && writers.of(variable).is_some();
        is_sound.then_some(Counted { block: Some(block), is_short: false, variable, bits, step })
    }

    /// Whether `name` at `time` is a register's value at the start of the trip, shifted by
    /// constants: that register, and whether it was shifted at all.
    fn shifted(&self, mut name: &'a str, mut time: Time) -> Option<(&'a str, bool)> {
        let mut has_shift = false;
        for _ in 0..=DEPTH {
            let write = (*self.writes.get(name)?)?;
            if write.time >= time {
                return Some((name, has_shift));
            }
            let operands: Vec<&str> =
                words::operands(&self.code[write.instruction.operands]).collect();
            name = match (write.instruction.mnemonic(self.code), operands.strip_prefix(&[name])?) {
                ("mov", &[from]) => from,
                ("shr" | "shl", &[from, by]) if words::integer(by).is_some() => {
                    has_shift = true;
                    from
                }
                _ => return None,
            };
            time = write.time;
        }
        None
    }

    fn shifting(&self, name: &'a str, time: Time, writers: &Writers) -> Option<Counted<'a>> {
        let (variable, _) = self.shifted(name, time)?;
        let settles = self.shifted(variable, (u32::MAX, 0)) == Some((variable, true));
        let counted = Counted { block: None, is_short: true, variable, bits: 32, step: 0 };
        writers.of(variable).filter(|_| settles).map(|_| counted)
    }

    fn wide(&self, writers: &Writers) -> Option<Counted<'a>> {
        let all = self.writes.keys().filter_map(|name| self.induction(name, 64, writers));
        all.filter(|one| one.step.trailing_zeros() <= WIDE_STEP_ZEROS)
            .min_by_key(|one| one.variable)
    }

    fn tested(&self, writers: &Writers<'a>) -> Option<Counted<'a>> {
        self.tests.iter().find_map(|&(predicate, stays, time)| {
            self.bounded_by(predicate, stays, time, self.exits == 1, DEPTH, writers)
        })
    }

    /// The variable that is bounded by a loop going on only while `predicate` equals `stays`.
    /// `alone` says that nothing else ends the loop.
    fn bounded_by(
        &self,
        predicate: &'a str,
        stays: bool,
        time: Time,
        alone: bool,
        depth: usize,
        writers: &Writers<'a>,
    ) -> Option<Counted<'a>> {
        let depth = depth.checked_sub(1)?;
        writers.of(predicate)?;
        let Write { instruction, time, .. } = self.earlier(predicate, time)?;
        let opcode: Vec<&str> = self.code[instruction.opcode].split('.').collect();
        let operands: Vec<&str> = words::operands(&self.code[instruction.operands]).collect();
        let follow = |name, stays, alone| self.bounded_by(name, stays, time, alone, depth, writers);
        match (&opcode[..], operands.strip_prefix(&[predicate])?, stays) {
            (["not", "pred"], &[inner], _) => follow(inner, !stays, alone),
            (["and", "pred"], &[a, b], true) | (["or", "pred"], &[a, b], false) => {
                follow(a, stays, false).or_else(|| follow(b, stays, false))
            }
            (&["setp", relation, kind @ ("s32" | "u32" | "b32")], &[a, b], _) => {
                [(a, b, true), (b, a, false)].into_iter().find_map(|(moving, bound, is_first)| {
                    let is_invariant = words::integer(bound).is_some()
                        || writers.of(bound).is_some() && !self.writes.contains_key(bound);
                    if is_invariant
                        && alone
                        && let Some(short) = self.shifting(moving, time, writers)
                    {
                        return Some(short);
                    }
                    let (variable, offset) =
                        self.trace(moving, time, 32).filter(|_| is_invariant)?;
                    let mut counted = self.induction(variable, 32, writers)?;
                    let leaves_if_equal =
                        matches!(relation, "lt" | "gt" | "lo" | "hi" | "ne") == stays;
                    let is_odd = counted.step % 2 != 0;
                    let stays_if_less = matches!(
                        (relation, stays, is_first),
                        ("lt", true, true)
                            | ("ge", false, true)
                            | ("gt", true, false)
                            | ("le", false, false)
                    );
                    let counts_up = kind == "s32"
                        && stays_if_less
                        && counted.step == 1
                        && (0..=1).contains(&offset);
                    counted.is_short = !is_odd || counts_up && self.starts_small(variable, writers);
                    (alone || is_odd && leaves_if_equal).then_some(counted)
                })
            }
            _ => None,
        }
    }

    /// Whether `variable` is a small constant when the loop is entered.
    fn starts_small(&self, variable: &str, writers: &Writers<'a>) -> bool {
        let step =
            self.writes.get(variable).copied().flatten().map(|write| write.instruction.opcode);
        // An inner loop might be entered again with whatever its last run left behind.
        writers.of(variable).filter(|all| self.is_outermost && all.len() <= DEPTH).is_some_and(
            |all| {
                all.iter().filter(|write| Some(write.opcode) != step).all(|write| {
                    let source =
                        words::exactly(&self.code[write.operands]).map(|[_, source]| source);
                    let is_small =
                        |source| writers.only_holds(source, |n| (0..1 << 30).contains(&n));
                    write.mnemonic(self.code) == "mov" && source.is_some_and(is_small)
                })
            },
        )
    }
}
