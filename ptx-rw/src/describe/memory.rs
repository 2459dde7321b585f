//! The bytes that an instruction moves.

use bbprof_counters::Direction::{Read, Write};
use bbprof_counters::{Access, Direction, Flops, Operation, Space, Unit};

use super::opcode::Opcode;
use super::registers::Writers;
use crate::edit::words;

const WARP: u64 = 32;
/// The size of a tensor map.
pub(super) const MAP_BYTES: u64 = 128;

fn space(modifier: &str) -> Option<Space> {
    Some(match modifier.split("::").next()? {
        "global" => Space::Global,
        "shared" => Space::Local,
        "const" => Space::Constant,
        "local" => Space::Private,
        _ => return None,
    })
}

pub(super) fn accesses(opcode: &Opcode) -> Vec<Access> {
    let mut spaces = opcode.modifiers.iter().filter_map(|modifier| space(modifier));
    let (first, second) = (spaces.next(), spaces.next());
    let named = first.unwrap_or(Space::Generic);
    let bits = opcode.types().next_back().and_then(words::type_bits);
    let plain = bits.map(|bits| bits * opcode.lanes() / 8);
    let (space, directions, bytes): (_, &[Direction], _) = match opcode.mnemonic {
        _ if opcode.is_copy() => {
            let Some((to, from)) = first.zip(second) else { return Vec::new() };
            let update = opcode.has("reduce").then_some((to, Read));
            let ends = [(from, Read), (to, Write)].into_iter().chain(update);
            return ends
                .map(|(space, direction)| Access { space, direction, bytes: None })
                .collect();
        }
        "ld" | "ldu" => (named, &[Read], plain),
        "st" if opcode.has("bulk") => (Space::Local, &[Write], None),
        "st" => (named, &[Write], plain),
        "atom" | "red" => (named, &[Read, Write], plain),
        "multimem" if opcode.has("ld_reduce") => (Space::Global, &[Read], plain),
        "multimem" if opcode.has("st") => (Space::Global, &[Write], plain),
        "multimem" => (Space::Global, &[Read, Write], plain),
        "ldmatrix" => (Space::Local, &[Read], matrices(opcode)),
        "stmatrix" => (Space::Local, &[Write], matrices(opcode)),
        "wmma" if opcode.has("load") => (named, &[Read], fragment(opcode, bits)),
        "wmma" if opcode.has("store") => (named, &[Write], fragment(opcode, bits)),
        "wgmma" => (Space::Local, &[Read], None),
        "tcgen05" if opcode.has("mma") || opcode.has("cp") => (Space::Local, &[Read], None),
        "tcgen05" if opcode.has("alloc") => (Space::Local, &[Write], plain),
        "clusterlaunchcontrol" if opcode.has("try_cancel") => (Space::Local, &[Write], plain),
        "tensormap" if opcode.has("replace") => (named, &[Write], None),
        "tensormap" => {
            let ends = [(Space::Local, Read), (Space::Global, Write)];
            return ends
                .map(|(space, direction)| Access {
                    space,
                    direction,
                    bytes: Some(MAP_BYTES / WARP),
                })
                .into();
        }
        // Only the host knows the format of a texel.
        "tex" | "tld4" => (Space::Image, &[Read], None),
        "suld" => (Space::Image, &[Read], plain.filter(|_| opcode.has("b"))),
        "sust" => (Space::Image, &[Write], plain.filter(|_| opcode.has("b"))),
        "sured" => (Space::Image, &[Read, Write], plain),
        _ => return Vec::new(),
    };
    directions.iter().map(|&direction| Access { space, direction, bytes }).collect()
}

/// One thread's share of what `ldmatrix` or `stmatrix` moves.
fn matrices(opcode: &Opcode) -> Option<u64> {
    let [rows, columns, _] = opcode.shape()?;
    let count = [("x1", 1), ("x2", 2), ("x4", 4)].into_iter().find(|(name, _)| opcode.has(name))?.1;
    Some(count * rows * columns * if opcode.has("b16") { 2 } else { 1 } / WARP)
}

/// One thread's share of the matrix that `wmma` loads or stores.
fn fragment(opcode: &Opcode, bits: Option<u64>) -> Option<u64> {
    let [m, n, k] = opcode.shape()?;
    let elements = match (opcode.has("a"), opcode.has("b")) {
        (true, _) => m * k,
        (_, true) => k * n,
        _ => m * n,
    };
    Some(elements * bits? / 8 / WARP)
}

/// What turns an asynchronous copy into a fill with zeros, at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mask<'a> {
    /// A register that holds either the whole size or 0.
    Size(&'a str),
    /// A predicate that holds when the source is ignored.
    Ignore(&'a str),
}

/// Whether the operands, and not the opcode, say how much `operation` moves.
pub(super) fn is_sized_by_operands(operation: &Operation) -> bool {
    let opcode = &operation.opcode;
    ["cp.", "multimem.cp.", "st.bulk", "wgmma."].iter().any(|start| opcode.starts_with(start))
        && !opcode.contains(".tensor")
        && !operation.accesses.is_empty()
}

/// Sizes what `wgmma` reads of shared memory: B, and A unless that is in registers.
pub(super) fn size_product(operation: &mut Operation, operands: &str) {
    const THREADS: u64 = 4 * WARP;
    let opcode = Opcode::new(&operation.opcode);
    let is_shared = words::operands(operands).nth(1).is_some_and(|a| !a.starts_with('{'));
    let bits = opcode.types().nth(1).and_then(words::type_bits);
    let bytes = opcode.shape().zip(bits).map(|([m, n, k], bits)| {
        let a = if opcode.has("sp") { m * k / 2 } else { m * k };
        (a * u64::from(is_shared) + k * n) * bits / 8 / THREADS
    });
    operation.accesses.iter_mut().for_each(|access| access.bytes = bytes);
}

/// The additions of a copy that reduces so many `bytes`.
fn additions(opcode: &Opcode, bytes: u64) -> Option<Flops> {
    let (precision, _) = opcode.float().filter(|_| opcode.has("add"))?;
    let count = bytes / (words::type_bits(opcode.types().next()?)? / 8);
    Some(Flops { unit: Unit::Arithmetic, precision, count: count.try_into().ok()? })
}

/// Sizes the accesses of a copy, where its operands are constants or provably masks.
pub(super) fn size_copy<'a, 'w>(
    operation: &mut Operation,
    operands: &'a str,
    writers: impl FnOnce() -> &'w Writers<'a>,
) -> Option<Mask<'a>>
where
    'a: 'w,
{
    let mut rest = words::operands(operands).skip_while(|operand| operand.starts_with('['));
    let size = words::integer(rest.next()?).filter(|&size| size >= 0)?;
    operation.accesses.iter_mut().for_each(|access| access.bytes = Some(size as u64));
    operation.flops = additions(&Opcode::new(&operation.opcode), size as u64);
    let rest: Vec<&str> = rest.collect();
    let policies = usize::from(operation.opcode.contains("cache_hint"));
    if operation.opcode.contains(".bulk") || rest.len() <= policies {
        return None;
    }
    let (source, read) = (rest[0], &mut operation.accesses.first_mut()?.bytes);
    if let Some(bytes) = words::integer(source) {
        *read = bytes.try_into().ok();
        return None;
    }
    let writers = writers();
    if writers.is_predicate(source) {
        Some(Mask::Ignore(source))
    } else if writers.only_holds(source, |bytes| bytes == 0 || bytes == size) {
        Some(Mask::Size(source))
    } else {
        *read = None;
        None
    }
}
