//! Cuts the accesses of a block into batches, at places where a branch changes no result.

use bbprof_counters::trace::{Kind, Point};
use bbprof_counters::{BlockId, FunctionId, Listing};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Site;
use super::addresses::Addresses;
use crate::describe::Shape;
use crate::edit::{Instruction, words};

/// Each distinct address of a batch keeps two registers, and each access a little code.
const MOST_ADDRESSES: usize = 6;
const MOST_ACCESSES: usize = 24;

/// Beside a statement.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Before(usize),
    After(usize),
}

pub(super) fn of_block<'a>(
    code: &'a str,
    listing: &Listing,
    (function, block): (FunctionId, BlockId),
    shape: &Shape<'a>,
    addresses: &Addresses<'a>,
) -> Vec<(Point, Site<'a>)> {
    let (cut, listed) =
        (&shape.cuts[block], &listing.functions[function].blocks[block].instructions);
    let statements = cut.statements.clone();
    let (places, instructions): (Vec<_>, Vec<_>) =
        statements.filter_map(|at| Some((at, shape.routine.statements[at].instruction()?))).unzip();
    let Some(last) = instructions.last() else { return Vec::new() };
    let is_joined = joined(code, &instructions);
    let (mut points, mut batch, mut starts) = (Vec::new(), Vec::new(), FxHashSet::default());
    let mut close = |batch: &mut Vec<_>, place| {
        let kind = if points.is_empty() { Kind::Block } else { Kind::Resume };
        points.push((Point { instruction: 0, kind }, Site::Batch(place)));
        points.append(batch);
    };
    // The last batch goes ahead of the way out, and of the parameters that this passes.
    let mut end =
        instructions.len() - usize::from(!cut.taken.is_empty() || last.mnemonic(code) == "call");
    while end > 0 && end < instructions.len() && is_parameter(code, instructions[end - 1], "st") {
        end -= 1;
    }
    for (at, (&instruction, one)) in instructions.iter().zip(listed).enumerate().take(end) {
        let condition = one.guard.map(|guard| shape.guards[guard].1);
        let own = addresses.of(instruction, &listing.operations[one.operation], condition);
        let adds_address = own.iter().any(|(_, address)| !starts.contains(address.start));
        let is_full = starts.len() >= MOST_ADDRESSES && adds_address
            || starts.len() > MOST_ADDRESSES
            || batch.len() >= MOST_ACCESSES;
        if is_full && !is_joined[at] {
            close(&mut batch, Place::Before(places[at]));
            starts.clear();
        }
        for (recorded, address) in own {
            starts.insert(address.start);
            let point = Point { instruction: at as u32, kind: Kind::Access(recorded) };
            batch.push((point, Site::Access(address, places[at])));
        }
    }
    close(
        &mut batch,
        places.get(end).map_or(Place::After(places[places.len() - 1]), |&at| Place::Before(at)),
    );
    points
}

fn is_parameter(code: &str, instruction: Instruction, mnemonic: &str) -> bool {
    instruction.mnemonic(code) == mnemonic && code[instruction.opcode].contains(".param")
}

/// Whether no branch may come ahead of each instruction. ptxas fuses a product that names no rounding
/// with its sum only within a block, and a carry, a call and a warpgroup's product are sequences.
fn joined(code: &str, instructions: &[Instruction]) -> Vec<bool> {
    const CARRY: &str = "the carry";
    let (mut made_at, mut reach) =
        (FxHashMap::<&str, usize>::default(), vec![0; instructions.len()]);
    for (at, &instruction) in instructions.iter().enumerate() {
        let (mnemonic, opcode) = (instruction.mnemonic(code), &code[instruction.opcode]);
        let mut operands = words::operands(&code[instruction.operands]);
        let results = words::names(operands.next().unwrap_or_default());
        let carry = matches!(mnemonic, "addc" | "subc" | "madc").then_some(CARRY);
        let mut takes_product = false;
        for name in operands.flat_map(words::names).chain(carry) {
            made_at
                .get(name)
                .into_iter()
                .for_each(|&made| (reach[made], takes_product) = (at, true));
        }
        let is_float = ["f16", "f32", "f64"].iter().any(|kind| opcode.contains(kind));
        let is_rounded = [".rn", ".rz", ".rm", ".rp"].iter().any(|mode| opcode.contains(mode));
        let is_product = mnemonic == "mul" && is_float && !is_rounded
            || takes_product && matches!(mnemonic, "mov" | "neg");
        made_at.extend(
            results
                .filter(|_| is_product)
                .chain(opcode.contains(".cc").then_some(CARRY))
                .map(|name| (name, at)),
        );
        let goes_on = matches!(mnemonic, "call" | "wgmma")
            || is_parameter(code, instruction, "st")
            || is_parameter(code, instruction, "ld");
        reach[at] = if goes_on { at + 1 } else { reach[at] };
    }
    let mut furthest = None;
    Vec::from_iter(reach.into_iter().enumerate().map(|(at, reach)| {
        let is_joined = furthest >= Some(at);
        furthest = furthest.max(Some(reach));
        is_joined
    }))
}
