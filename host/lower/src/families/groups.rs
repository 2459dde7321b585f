//! Work-group and subgroup functions, for groups of any size.
//!
//! A warp scans through shuffles, in which a lane reads only lower ones, so the last warp of a
//! group may be partial. Warps then exchange their totals through a buffer in shared memory.

use bbprof_spirv_rw::Inst;
use spirv::{GroupOperation, Op};

use super::WARP;
use super::barriers::{ALL_LANES, Group};
use crate::body::Body;
use crate::code::{Code, Rounding, Sign};
use crate::error::{Result, mistyped, unsupported};
use crate::types::row;
use crate::value::{Base, F16, Kind, Part, Pointer, Scalar, Space, U32, U64, Value, value};

/// Each of the at most 32 warps of a group has 8 bytes of the buffer.
const SLOT: u64 = 8;

/// How two values combine.
#[derive(Clone, Copy)]
enum Combiner {
    Integer(&'static str, Sign),
    Float(&'static str),
}

impl Combiner {
    fn apply(self, code: &mut Code, a: Scalar, b: Scalar) -> Scalar {
        match self {
            Self::Integer("add", _) => code.add(a, b),
            Self::Integer(name, sign) => code.with_sign(name, sign, a, b),
            Self::Float("add") => code.rounded("add", Rounding::NEAREST, a, b),
            Self::Float(name) => {
                let operands = [a, b].map(|operand| code.promote(operand));
                let chosen = code.float(name, operands);
                code.demote(chosen, a.kind)
            }
        }
    }

    /// What an exclusive scan gives the first work-item.
    fn identity(self, kind: Kind) -> Scalar {
        match self {
            Self::Integer("min", sign) => kind.constant(sign.range(kind).1 as u64),
            Self::Integer("max", sign) => kind.constant(sign.range(kind).0 as u64),
            Self::Float("min") if kind == F16 => F16.constant(0x7c00),
            Self::Float("max") if kind == F16 => F16.constant(0xfc00),
            Self::Float("min") => kind.real(f64::INFINITY),
            Self::Float("max") => kind.real(f64::NEG_INFINITY),
            _ => kind.constant(0),
        }
    }
}

/// `value` from another lane: `lane` itself if `mode` is `idx`, or that many below if it is `up`.
fn shuffle(code: &mut Code, mode: &str, value: Scalar, lane: Scalar) -> Scalar {
    let (bits, clamp) = (code.to_stored(value), if mode == "up" { 0 } else { WARP - 1 });
    let mut words = Vec::new();
    for byte in (0..bits.kind.bytes()).step_by(4) {
        let (word, moved) = (code.slice(bits, byte, U32), code.register(U32));
        code.effect(format_args!(
            "shfl.sync.{mode}.b32 {moved}, {word}, {lane}, {clamp}, {ALL_LANES}"
        ));
        words.push(moved);
    }
    let moved = if let [only] = words[..] { only.cast(bits.kind) } else { code.join(&words, U64) };
    code.restore(moved, value.kind)
}

/// The inclusive scan over a warp.
fn scan(code: &mut Code, combiner: Combiner, own: Scalar) -> Scalar {
    let lane = code.special("laneid");
    (0..WARP.ilog2()).map(|step| U32.constant(1 << step)).fold(own, |sum, distance| {
        let lower = shuffle(code, "up", sum, distance);
        let (both, is_first) =
            (combiner.apply(code, lower, sum), code.less(Sign::Unsigned, lane, distance));
        code.select(is_first, sum, both)
    })
}

fn redux(code: &mut Code, name: &str, sign: Sign, own: Scalar) -> Scalar {
    let (wide, total) = (code.widen(sign, own), code.register(U32));
    code.effect(format_args!("redux.sync.{name}.{} {total}, {wide}, {ALL_LANES}", sign.ty(U32)));
    code.unsigned(total, own.kind)
}

/// A 64-bit sum, from pieces that are too short for their sums to overflow.
fn wide_sum(code: &mut Code, own: Scalar) -> Scalar {
    const PIECE: u64 = 27;
    [0, PIECE, 2 * PIECE].into_iter().fold(U64.constant(0), |total, lowest| {
        let shifted = code.by(Op::ShiftRightLogical, own, lowest);
        let word = code.unsigned(shifted, U32);
        let piece = code.by(Op::BitwiseAnd, word, (1 << PIECE) - 1);
        let sum = redux(code, "add", Sign::Unsigned, piece);
        let sum = code.unsigned(sum, U64);
        let placed = code.by(Op::ShiftLeftLogical, sum, lowest);
        code.add(total, placed)
    })
}

impl Body<'_, '_> {
    pub(super) fn group(&mut self, op: Op, inst: Inst) -> Result<Option<Value>> {
        let combiner = match op {
            Op::GroupAll | Op::GroupAny => return self.vote(op, inst).map(Some),
            Op::GroupBroadcast => return self.broadcast(inst).map(Some),
            Op::GroupAsyncCopy => return self.async_copy(inst).map(Some),
            Op::GroupIAdd => Combiner::Integer("add", Sign::Unsigned),
            Op::GroupUMin | Op::GroupSMin => {
                Combiner::Integer("min", Sign::of(op == Op::GroupSMin))
            }
            Op::GroupUMax | Op::GroupSMax => {
                Combiner::Integer("max", Sign::of(op == Op::GroupSMax))
            }
            Op::GroupFAdd => Combiner::Float("add"),
            Op::GroupFMin => Combiner::Float("min"),
            Op::GroupFMax => Combiner::Float("max"),
            _ => return Ok(None),
        };
        let group = self.execution_scope(inst.id(2))?;
        let operation = GroupOperation::from_u32(inst.word(3)).ok_or_else(mistyped)?;
        let lanes = self.scalars(inst.id(4))?.into_iter();
        let results =
            lanes.map(|own| self.combine(group, operation, combiner, own).map(Part::Scalar));
        results.collect::<Result<_>>().map(Some)
    }

    fn combine(
        &mut self,
        group: Group,
        operation: GroupOperation,
        combiner: Combiner,
        own: Scalar,
    ) -> Result<Scalar> {
        let (identity, lane) = (combiner.identity(own.kind), self.code.special("laneid"));
        let (inclusive, in_warp) = match operation {
            GroupOperation::Reduce => {
                let total = self.warp_total(combiner, own);
                (total, total)
            }
            GroupOperation::InclusiveScan => {
                let inclusive = scan(&mut self.code, combiner, own);
                (inclusive, inclusive)
            }
            GroupOperation::ExclusiveScan => {
                let inclusive = scan(&mut self.code, combiner, own);
                let lower = shuffle(&mut self.code, "up", inclusive, U32.constant(1));
                let is_first = self.code.equals(lane, 0);
                (inclusive, self.code.select(is_first, identity, lower))
            }
            other => return Err(unsupported(format!("the group operation {other:?}"))),
        };
        if group == Group::Sub {
            return Ok(in_warp);
        }
        let (warp, last) = (self.warp(), self.last_lane());
        let is_last = self.code.compare(Op::IEqual, lane, last);
        self.publish(is_last, warp, inclusive)?;

        let is_reduction = operation == GroupOperation::Reduce;
        let (end, sum) = (if is_reduction { self.warps() } else { warp }, self.code.copy(identity));
        let turn = self.code.begin_loop(U32.constant(0), end);
        let total = self.published(turn.0, own.kind)?;
        let next = combiner.apply(&mut self.code, sum, total);
        self.code.assign(sum, next);
        self.code.end_loop(turn, U32.constant(1));
        self.code.effect("bar.sync 0");
        Ok(if is_reduction { sum } else { combiner.apply(&mut self.code, sum, in_warp) })
    }

    fn last_lane(&mut self) -> Scalar {
        let size = self.warp_size();
        self.code.by(Op::ISub, size, 1)
    }

    fn warp_total(&mut self, combiner: Combiner, own: Scalar) -> Scalar {
        match (combiner, self.unit.has_redux()) {
            (Combiner::Integer(name, sign), true) if own.kind != U64 => {
                redux(&mut self.code, name, sign, own)
            }
            (Combiner::Integer("add", _), true) => wide_sum(&mut self.code, own),
            _ => {
                let (inclusive, last) = (scan(&mut self.code, combiner, own), self.last_lane());
                shuffle(&mut self.code, "idx", inclusive, last)
            }
        }
    }

    fn slot(&mut self, index: Scalar) -> Result<Pointer> {
        self.unit.support.insert(format!(".shared .align {SLOT} .b8 $group[{}]", SLOT * WARP));
        let buffer = Pointer::new(Space::Local, Base::Symbol(self.unit.symbol("$group".into())));
        self.advance(buffer, index, SLOT)
    }

    /// Puts `own` into a slot where `is_author` holds, and waits for the group. Readers must pass
    /// another barrier, so that the next function finds the buffer free.
    fn publish(&mut self, is_author: Scalar, index: Scalar, own: Scalar) -> Result<()> {
        let (end, slot) = (self.code.when(is_author), self.slot(index)?);
        self.store(slot, &row(own.kind, 1), &[Part::Scalar(own)], SLOT.into())?;
        self.code.place(end);
        self.code.effect("bar.sync 0");
        Ok(())
    }

    fn published(&mut self, index: Scalar, kind: Kind) -> Result<Scalar> {
        let slot = self.slot(index)?;
        let loaded = self.load(slot, &row(kind, 1), SLOT.into())?;
        self.materialise(*loaded.first().ok_or_else(mistyped)?)
    }

    fn vote(&mut self, op: Op, inst: Inst) -> Result<Value> {
        let (own, result) = (self.scalar(inst.id(3))?, self.code.register(Kind::Bool));
        let (own, (join, all)) =
            (self.code.held(own), if op == Op::GroupAll { ("and", "all") } else { ("or", "any") });
        match self.execution_scope(inst.id(2))? {
            Group::Work => self.code.effect(format_args!("bar.red.{join}.pred {result}, 0, {own}")),
            Group::Sub => {
                self.code.effect(format_args!("vote.sync.{all}.pred {result}, {own}, {ALL_LANES}"))
            }
        }
        Ok(value([result]))
    }

    fn broadcast(&mut self, inst: Inst) -> Result<Value> {
        let (lanes, id) = (self.scalars(inst.id(3))?, self.scalars(inst.id(4))?);
        let mut author = U32.constant(0);
        for (axis, &along) in id.iter().enumerate().rev() {
            let size = self.built_in(spirv::BuiltIn::WorkgroupSize, axis)?;
            let along = self.code.unsigned(along, U32);
            author = self.code.multiply_add(author, size, along);
        }
        if self.execution_scope(inst.id(2))? == Group::Sub {
            return Ok(value(
                lanes.into_iter().map(|own| shuffle(&mut self.code, "idx", own, author)),
            ));
        }
        let thread = self.thread();
        let (is_author, mut results) = (self.code.compare(Op::IEqual, thread, author), Vec::new());
        for own in lanes {
            self.publish(is_author, U32.constant(0), own)?;
            results.push(self.published(U32.constant(0), own.kind)?);
            self.code.effect("bar.sync 0");
        }
        Ok(value(results))
    }

    /// The work-items share the elements out and copy them at once, so waiting is only a barrier.
    fn async_copy(&mut self, inst: Inst) -> Result<Value> {
        let (to, from) = (self.pointer(inst.id(3))?, self.pointer(inst.id(4))?);
        let element = self.source.ty(self.source.pointee(inst.id(3))?)?;
        let (size, alignment) = (element.size, element.alignment);
        let (first, step) = match self.execution_scope(inst.id(2))? {
            Group::Work => (self.thread(), self.items()),
            Group::Sub => (self.code.special("laneid"), self.warp_size()),
        };
        let (count, stride) = (self.scalar(inst.id(5))?, self.scalar(inst.id(6))?);
        let [first, step, count, stride] =
            [first, step, count, stride].map(|number| self.code.unsigned(number, U64));
        let turn @ (dense, _) = self.code.begin_loop(first, count);
        let sparse = self.code.multiply(dense, stride);
        let (there, here) =
            if to.space == Space::Local { (dense, sparse) } else { (sparse, dense) };
        let (to, from) = (self.advance(to, there, size)?, self.advance(from, here, size)?);
        self.copy(to, from, U64.constant(size), alignment, false)?;
        self.code.end_loop(turn, step);
        self.zero(inst.id(0))
    }
}
