//! Barriers among the warps of a block.

use super::{Decoder, Operation, Result, warp};
use crate::program::{Register, Source};
use crate::syntax::Type;

pub(crate) struct Barrier {
    pub(crate) number: Source,
    /// How many threads it waits for, if not for all that are left.
    pub(crate) threads: Option<Source>,
    /// `bar.arrive` does not.
    pub(crate) waits: bool,
    pub(crate) reduction: Option<Reduction>,
}

pub(crate) struct Reduction {
    pub(crate) result: Register,
    pub(crate) predicate: Source,
    /// The result, from how many threads' predicates held and how many threads there were.
    pub(crate) of: fn(u32, u32) -> u64,
}

pub(super) fn decode(decoder: &mut Decoder) -> Result<Operation> {
    decoder.flag("cta");
    decoder.flag("aligned");
    let mode = decoder.require(&["sync", "arrive", "red"])?;
    if mode == "sync" && decoder.flag("warp") {
        return warp::synchronise(decoder);
    }
    let result = (mode == "red").then(|| decoder.result()).transpose()?;
    let number = decoder.source(Type::U32)?;
    let has_count = decoder.operands.len() > usize::from(result.is_some());
    let threads = has_count.then(|| decoder.source(Type::U32)).transpose()?;
    let reduction = result.map(|result| reduction(decoder, result)).transpose()?;
    Ok(Operation::Barrier(Box::new(Barrier {
        number,
        threads,
        waits: mode != "arrive",
        reduction,
    })))
}

fn reduction(decoder: &mut Decoder, result: Register) -> Result<Reduction> {
    decoder.ty()?;
    let of: fn(u32, u32) -> u64 = match decoder.require(&["popc", "and", "or"])? {
        "popc" => |held, _| held.into(),
        "and" => |held, all| (held == all).into(),
        _ => |held, _| (held > 0).into(),
    };
    Ok(Reduction { result, predicate: decoder.source(Type::PREDICATE)?, of })
}
