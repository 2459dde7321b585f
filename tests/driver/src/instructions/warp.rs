//! Instructions through which the lanes of a warp meet.

use super::atomic::Combiner;
use super::{Decoder, Operation, Refusal, Result};
use crate::machine::{Lanes, Row, UNDEFINED_ROW};
use crate::program::{Register, Source};
use crate::syntax::Type;

/// It waits until all its members that have not exited are at one of the same kind.
pub(crate) struct Exchange {
    pub(crate) kind: Kind,
    pub(crate) members: Source,
    pub(crate) operands: Vec<Source>,
    pub(crate) value: Option<Register>,
    pub(crate) predicate: Option<Register>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Synchronise,
    Shuffle(Direction),
    All,
    Any,
    Uniform,
    Ballot,
    Reduce(Combiner, Type),
    MatchAny(Type),
    MatchAll(Type),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Up,
    Down,
    Butterfly,
    Index,
}

pub(super) fn decode(decoder: &mut Decoder) -> Result<Operation> {
    let ty = decoder.ty()?;
    if decoder.name == "activemask" {
        let result = decoder.result()?;
        return Ok(Operation::plain(move |threads| {
            let active = threads.lanes.0.into();
            threads.write(result, |_| active);
            Ok(())
        }));
    }
    decoder.require(&["sync"])?;
    let kind = match (decoder.name, decoder.modifier(Some).ok_or(Refusal::Unknown)?) {
        ("shfl", "up") => Kind::Shuffle(Direction::Up),
        ("shfl", "down") => Kind::Shuffle(Direction::Down),
        ("shfl", "bfly") => Kind::Shuffle(Direction::Butterfly),
        ("shfl", "idx") => Kind::Shuffle(Direction::Index),
        ("vote", "all") => Kind::All,
        ("vote", "any") => Kind::Any,
        ("vote", "uni") => Kind::Uniform,
        ("vote", "ballot") => Kind::Ballot,
        ("match", "any") => Kind::MatchAny(ty),
        ("match", "all") => Kind::MatchAll(ty),
        ("redux", name) if !ty.is_float() => {
            Kind::Reduce(Combiner::named(name).ok_or(Refusal::Unknown)?, ty)
        }
        _ => return Err(Refusal::Unknown),
    };
    let (value, predicate) = decoder.results()?;
    let count = if decoder.name == "shfl" { 3 } else { 1 };
    let operands = (0..count).map(|_| decoder.source(ty)).collect::<Result<_>>()?;
    let (members, value) = (decoder.source(Type::U32)?, Some(value));
    Ok(Operation::Exchange(Box::new(Exchange { kind, members, operands, value, predicate })))
}

/// `bar.warp.sync`
pub(super) fn synchronise(decoder: &mut Decoder) -> Result<Operation> {
    let (kind, members, operands) = (Kind::Synchronise, decoder.source(Type::U32)?, Vec::new());
    let exchange = Exchange { kind, members, operands, value: None, predicate: None };
    Ok(Operation::Exchange(Box::new(exchange)))
}

impl Kind {
    /// The value and the predicate that `lane` gets, given the operands of all who are `present`.
    pub(crate) fn result(self, lane: usize, present: Lanes, [a, b, c]: &[Row; 3]) -> (u64, bool) {
        let ballot = || present.such_that(|other| a[other] & 1 == 1);
        let alike = |ty: Type| present.such_that(|other| (a[other] ^ a[lane]) & ty.mask() == 0);
        let value = match self {
            Self::Synchronise => 0,
            Self::Shuffle(direction) => {
                let from = direction.source(lane, b[lane], c[lane]);
                let row = if present.has(from.unwrap_or(lane)) { a } else { &UNDEFINED_ROW };
                return (row[from.unwrap_or(lane)], from.is_some());
            }
            Self::All => (ballot() == present).into(),
            Self::Any => (!ballot().is_empty()).into(),
            Self::Uniform => (alike(Type::PREDICATE) == present).into(),
            Self::Ballot => ballot().0.into(),
            Self::Reduce(combiner, ty) => {
                let values = present.map(|other| a[other]);
                values.reduce(|all, one| combiner.apply(ty, all, one)).unwrap_or(0)
            }
            Self::MatchAny(ty) => alike(ty).0.into(),
            Self::MatchAll(ty) if alike(ty) == present => present.0.into(),
            Self::MatchAll(_) => 0,
        };
        (value, value != 0)
    }
}

impl Direction {
    /// The lane that `lane` reads, if that is in range. `bounds` has a clamp and a segment mask.
    fn source(self, lane: usize, operand: u64, bounds: u64) -> Option<usize> {
        let [operand, clamp, segment] = [operand, bounds, bounds >> 8].map(|n| n as usize & 31);
        let bound = lane & segment | clamp & !segment;
        let from = match self {
            Self::Up => return lane.checked_sub(operand).filter(|&from| from >= bound),
            Self::Down => lane + operand,
            Self::Butterfly => lane ^ operand,
            Self::Index => lane & segment | operand & !segment,
        };
        (from <= bound).then_some(from)
    }
}
