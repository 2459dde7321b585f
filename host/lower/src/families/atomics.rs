//! Atomics, with their memory order and scope. A sequentially consistent one is an acquiring and
//! releasing one behind a `fence.sc`.

use bbprof_spirv_rw::Inst;
use spirv::Op;

use super::barriers::Order;
use crate::body::Body;
use crate::code::list;
use crate::error::{Result, unsupported};
use crate::value::{Kind, Scalar, Space, U32, Value, value};

/// What the operands of every atomic start with.
struct Target {
    order: Order,
    scope: &'static str,
    space: Space,
    address: String,
}

impl Target {
    /// The qualifiers of an instruction that can acquire if it `reads`, and release if it `writes`.
    fn qualifiers(&self, reads: bool, writes: bool) -> String {
        let acquires = reads && !matches!(self.order, Order::Relaxed | Order::Release);
        let releases = writes && !matches!(self.order, Order::Relaxed | Order::Acquire);
        let order = match (acquires, releases) {
            (false, false) => "relaxed",
            (true, false) => "acquire",
            (false, true) => "release",
            (true, true) => "acq_rel",
        };
        format!(".{order}.{}{}", self.scope, self.space.suffix())
    }
}

impl Body<'_, '_> {
    /// Reads the pointer, the scope and `orders` orders from operand `first` on.
    fn target(&mut self, inst: Inst, first: usize, orders: usize, kind: Kind) -> Result<Target> {
        let pointer = self.pointer(inst.id(first))?;
        if !matches!(pointer.space, Space::Global | Space::Local | Space::Generic) {
            return Err(unsupported(format!("an atomic in {:?} memory", pointer.space)));
        }
        if kind.bits() < 32 {
            return Err(unsupported(format!("an atomic of {} bits", kind.bits())));
        }
        let (scope, mut order) = (self.memory_scope(inst.id(first + 1))?, Order::Relaxed);
        for n in 0..orders {
            order = order.and(self.order(inst.id(first + 2 + n))?);
        }
        if order == Order::Sequential {
            self.code.effect(format_args!("fence.sc.{scope}"));
        }
        Ok(Target { order, scope, space: pointer.space, address: self.address(pointer)? })
    }

    pub(super) fn atomic_store(&mut self, op: Op, inst: Inst) -> Result<()> {
        let stored = if op == Op::AtomicStore { self.scalar(inst.id(3))? } else { U32.constant(0) };
        let target = self.target(inst, 0, 1, stored.kind)?;
        let (qualifiers, bits) = (target.qualifiers(false, true), stored.kind.bits());
        self.code.effect(format_args!("st{qualifiers}.b{bits} {}, {stored}", target.address));
        Ok(())
    }

    pub(super) fn atomic(&mut self, op: Op, inst: Inst) -> Result<Option<Value>> {
        let operation = match op {
            Op::AtomicLoad => return self.atomic_load(inst).map(Some),
            Op::AtomicExchange | Op::AtomicFlagTestAndSet => "exch.b",
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => "cas.b",
            Op::AtomicIAdd | Op::AtomicISub | Op::AtomicIIncrement | Op::AtomicIDecrement => {
                "add.u"
            }
            Op::AtomicSMin => "min.s",
            Op::AtomicUMin => "min.u",
            Op::AtomicSMax => "max.s",
            Op::AtomicUMax => "max.u",
            Op::AtomicAnd => "and.b",
            Op::AtomicOr => "or.b",
            Op::AtomicXor => "xor.b",
            _ => return Ok(None),
        };
        let result = self.source.lane(inst.id(0))?;
        let kind = if op == Op::AtomicFlagTestAndSet { U32 } else { result };
        let operands: Vec<Scalar> = match op {
            Op::AtomicIIncrement | Op::AtomicFlagTestAndSet => vec![kind.constant(1)],
            Op::AtomicIDecrement => vec![kind.constant(u64::MAX)],
            Op::AtomicISub => {
                let amount = self.scalar(inst.id(5))?;
                vec![self.code.subtract(kind.constant(0), amount)]
            }
            _ if operation == "cas.b" => vec![self.scalar(inst.id(7))?, self.scalar(inst.id(6))?],
            _ => vec![self.scalar(inst.id(5))?],
        };
        let mut target = self.target(inst, 2, operands.len(), kind)?;
        if (target.order, target.scope) == (Order::Relaxed, "cta") && target.space != Space::Local {
            // llvm-spirv gives OpenCL 1.2's atomics this scope, though they span the device.
            target.scope = "gpu";
        }
        let ending = format!("{}.{operation}{}", target.qualifiers(true, true), kind.bits());
        let operands = format!("{}, {}", target.address, list(operands));
        let reduces = matches!(target.order, Order::Relaxed | Order::Release)
            && !["exch.b", "cas.b"].contains(&operation);
        let old = if reduces {
            let reduction = format!("red{ending} {operands}");
            self.code.compute_or(kind, format_args!("atom{ending}"), operands, Some(reduction))
        } else {
            let old = self.code.register(kind);
            self.code.effect(format_args!("atom{ending} {old}, {operands}"));
            old
        };
        Ok(Some(value([self.code.restore(old, result)])))
    }

    fn atomic_load(&mut self, inst: Inst) -> Result<Value> {
        let kind = self.source.lane(inst.id(0))?;
        let (target, loaded) = (self.target(inst, 2, 1, kind)?, self.code.register(kind));
        let (qualifiers, bits) = (target.qualifiers(true, false), kind.bits());
        self.code.effect(format_args!("ld{qualifiers}.b{bits} {loaded}, {}", target.address));
        Ok(value([loaded]))
    }
}
