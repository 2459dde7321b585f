//! Copies whose size is in a tensor map, which the host passes as an argument.

use std::collections::BTreeSet;

use bbprof_counters::{
    BlockId, Function, FunctionId, Interner, Kernel, Listing, ParameterKind, Space,
};
use rustc_hash::FxHashMap;

use super::memory::MAP_BYTES;
use crate::edit::words;

/// How many moves and additions are followed from a copy back to a parameter.
const LONGEST_TRACE: usize = 16;

/// Where a kernel finds a tensor map among its arguments.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct TensorMap {
    /// The kernel's name.
    pub kernel: String,
    /// The parameter, from 0.
    pub parameter: u32,
    /// The map's first byte in that parameter.
    pub offset: u32,
}

struct TensorCopy {
    map: TensorMap,
    at: (FunctionId, BlockId, usize),
}

/// The maps whose boxes [`size_tensor_copies`] asks for.
pub fn tensor_maps(listing: &Listing) -> BTreeSet<TensorMap> {
    copies(listing).into_iter().map(|copy| copy.map).collect()
}

/// Gives each copy the `bytes` of its map's box, where those are known.
pub fn size_tensor_copies(listing: &mut Listing, bytes: impl Fn(&TensorMap) -> Option<u64>) {
    let copies = copies(listing).into_iter();
    let sized = Vec::from_iter(copies.filter_map(|copy| Some((copy.at, bytes(&copy.map)?))));
    if sized.is_empty() {
        return;
    }
    let mut operations = Interner::default();
    listing.operations.iter().for_each(|operation| _ = operations.intern(operation.clone()));
    for ((function, block, place), bytes) in sized {
        let instruction = &mut listing.functions[function].blocks[block].instructions[place];
        let mut operation = listing.operations[instruction.operation].clone();
        // A multicast writes to as many blocks as its mask names.
        let is_multicast = operation.opcode.contains(".multicast");
        for access in
            operation.accesses.iter_mut().filter(|one| !is_multicast || one.space != Space::Local)
        {
            access.bytes = Some(bytes);
        }
        instruction.operation = operations.intern(operation);
    }
    listing.operations = operations.into_table();
}

fn moves_one_box(opcode: &str) -> bool {
    opcode.starts_with("cp.")
        && opcode.contains(".tensor")
        && !["prefetch", "im2col", "gather", "scatter"].iter().any(|mode| opcode.contains(mode))
}

/// The opcode and the operands of an instruction's text.
fn split(text: &str) -> (&str, &str) {
    let guarded =
        text.strip_prefix('@').and_then(|rest| rest.trim_start_matches(['!', ' ']).split_once(' '));
    guarded.map_or(text, |(_, rest)| rest).split_once(' ').unwrap_or_default()
}

fn copies(listing: &Listing) -> Vec<TensorCopy> {
    let mut found = Vec::new();
    if !listing.operations.iter().any(|operation| moves_one_box(&operation.opcode)) {
        return found;
    }
    for kernel in listing.kernels.iter() {
        let function = &listing.functions[kernel.function];
        let writers = only_writers(function);
        for (id, block) in function.blocks.entries() {
            for (place, instruction) in block.instructions.iter().enumerate() {
                let (opcode, operands) = split(&instruction.text);
                // The map comes with its coordinates, as in `[%rd1, {%r1, %r2}]`.
                let with_map = words::operands(operands).find(|one| one.contains('{'));
                let register = with_map
                    .filter(|_| moves_one_box(opcode))
                    .and_then(|one| words::names(one).next());
                let map = register.and_then(|register| trace(kernel, &writers, register));
                found.extend(map.map(|map| TensorCopy { map, at: (kernel.function, id, place) }));
            }
        }
    }
    found
}

/// For each register, the instruction that writes it, unless several may.
type Writers<'a> = FxHashMap<&'a str, Option<&'a str>>;

fn only_writers(function: &Function) -> Writers<'_> {
    let mut writers = Writers::default();
    for text in function.blocks.iter().flat_map(|block| &block.instructions).map(|one| &*one.text) {
        let first = words::operands(split(text).1).next().filter(|first| !first.starts_with('['));
        for name in first.into_iter().flat_map(words::names) {
            writers.entry(name).or_insert(Some(text)).take_if(|known| *known != text);
        }
    }
    writers
}

fn trace<'a>(kernel: &Kernel, writers: &Writers<'a>, mut name: &'a str) -> Option<TensorMap> {
    let mut offset = 0u32;
    for _ in 0..LONGEST_TRACE {
        let Some(writer) = writers.get(name) else { break };
        let (opcode, operands) = split((*writer)?);
        name = match (opcode.split('.').next()?, &Vec::from_iter(words::operands(operands))[..]) {
            ("mov" | "cvta", &[_, source]) => source,
            ("add", &[_, source, step]) => {
                offset = offset.checked_add(words::integer(step)?.try_into().ok()?)?;
                source
            }
            _ => return None,
        };
    }
    let (parameter, found) = (0..).zip(&kernel.parameters).find(|(number, one)| {
        one.name.clone().unwrap_or_else(|| format!("{}_param_{number}", kernel.name)) == name
    })?;
    let fits = matches!(found.kind, ParameterKind::Bytes { size } if u64::from(offset) + MAP_BYTES <= size);
    fits.then(|| TensorMap { kernel: kernel.name.clone(), parameter, offset })
}
