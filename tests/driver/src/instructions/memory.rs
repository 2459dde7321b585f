//! Loads, stores, fences, and addresses in one space or another.

use super::{Decoder, Operation, Refusal, Result};
use crate::machine::{resolve, window};
use crate::memory::{number, put_number};
use crate::program::Source;
use crate::syntax::{Space, Type};

pub(super) fn decode(decoder: &mut Decoder) -> Result<Operation> {
    let (space, is_ordered) = (decoder.space(), ordering(decoder));
    match decoder.name {
        "ld" => Ok(load(decoder, space)?.polling_if(is_ordered)),
        "st" if space != Space::Constant => store(decoder, space),
        "cvta" => {
            let (ty, start) = (decoder.ty()?, window(space));
            let shift = if decoder.flag("to") { start.wrapping_neg() } else { start };
            decoder.map(ty, move |[address]| address.wrapping_add(shift))
        }
        "isspacep" if space != Space::Constant => {
            decoder.map(Type::U64, move |[address]| (resolve(address).0 == space).into())
        }
        "fence" | "membar" => Ok(Operation::plain(|_| Ok(()))),
        _ => Err(Refusal::Unknown),
    }
}

/// Takes the modifiers that order an access, and says whether there were any. They change nothing
/// here, where every access is seen by all threads at once.
pub(super) fn ordering(decoder: &mut Decoder) -> bool {
    decoder.one_of(&["cta", "gpu", "gl", "sys"]);
    decoder.one_of(&["volatile", "relaxed", "acquire", "release", "acq_rel", "sc"]).is_some()
}

fn load(decoder: &mut Decoder, space: Space) -> Result<Operation> {
    decoder.flag("nc");
    decoder.one_of(&["ca", "cg", "cs", "lu", "cv"]);
    let (ty, width) = (decoder.ty()?, decoder.width());
    let (results, address) = (decoder.result_elements()?, decoder.address(space)?);
    if results.len() != width {
        return Err(Refusal::Unknown);
    }
    Ok(Operation::plain(move |threads| {
        let bases = threads.read(address.base);
        for lane in threads.lanes {
            let start = bases[lane].wrapping_add(address.offset);
            let bytes = threads.spaces.access(lane, space, start, width * ty.bytes())?;
            for (result, element) in results.iter().zip(bytes.chunks_exact(ty.bytes())) {
                threads.registers[result.number][lane] = ty.extend(number(element)) & result.mask;
            }
        }
        Ok(())
    }))
}

fn store(decoder: &mut Decoder, space: Space) -> Result<Operation> {
    decoder.one_of(&["wb", "cg", "cs", "wt"]);
    let (ty, width) = (decoder.ty()?, decoder.width());
    let (address, sources): (_, Vec<Source>) = (decoder.address(space)?, decoder.elements(ty)?);
    if sources.len() != width {
        return Err(Refusal::Unknown);
    }
    Ok(Operation::plain(move |threads| {
        let bases = threads.read(address.base);
        for (at, &source) in sources.iter().enumerate() {
            let values = threads.read(source);
            for lane in threads.lanes {
                let start = bases[lane].wrapping_add(address.offset);
                let bytes = threads.spaces.access(lane, space, start, width * ty.bytes())?;
                put_number(&mut bytes[at * ty.bytes()..][..ty.bytes()], values[lane]);
            }
        }
        Ok(())
    }))
}
