//! Finds the modules in a file, which may be one, or an executable, a library or a fatbin.

use std::borrow::Cow;
use std::collections::BTreeSet;

use bbprof_counters::Ir;
use bbprof_ptx_rw as ptx;
use bbprof_spirv_rw as spirv;

use crate::Error;

const SPIRV_MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
const HEADER_WORDS: usize = 5;
const OP_CAPABILITY: u16 = 17;
const OP_FUNCTION: u16 = 54;
const OP_FUNCTION_END: u16 = 56;
/// `OpLine`, `OpExtInst` and `OpNoLine`, which can also stand between functions.
const OPS_OF_DEBUG_INFO: [u16; 3] = [8, 12, 317];

/// A module that has been found, and not yet read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found<'a> {
    /// Its IR.
    pub ir: Ir,
    /// Its bytes, for [`Module::parse`](crate::Module::parse).
    pub bytes: Cow<'a, [u8]>,
}

/// Whether a file that starts with `head` is one module, and not a container.
pub fn is_module(head: &[u8]) -> bool {
    spirv::Module::has_magic(head) || ptx::Module::is_ptx(head)
}

/// Every module in `file`: at least one.
pub fn find_modules(file: &[u8]) -> Result<Vec<Found<'_>>, Error> {
    let mut all = Vec::new();
    for_each_module(file, |found| {
        all.push(found);
        Ok::<_, Error>(())
    })?;
    Ok(all)
}

/// Visits the same modules, each as soon as it is unpacked.
pub fn for_each_module<'a, E: From<Error>>(
    file: &'a [u8],
    mut visit: impl FnMut(Found<'a>) -> Result<(), E>,
) -> Result<(), E> {
    if is_module(file) {
        let ir = if spirv::Module::has_magic(file) { Ir::Spirv } else { Ir::Ptx };
        return visit(Found { ir, bytes: file.into() });
    } else if let Some(with_lines) = crate::triton_ptx(file) {
        return visit(Found { ir: Ir::Ptx, bytes: with_lines.into() });
    }
    let (mut is_empty, mut machine_code_only) = (true, BTreeSet::new());
    for part in ptx::parts(file).map_err(Error::from)? {
        let extracted = part.map_err(Error::from)?;
        machine_code_only.extend(extracted.machine_code_only);
        is_empty &= extracted.modules.is_empty();
        extracted.modules.into_iter().try_for_each(|bytes| visit(Found { ir: Ir::Ptx, bytes }))?;
    }
    for bytes in embedded_spirv(file) {
        is_empty = false;
        visit(Found { ir: Ir::Spirv, bytes: bytes.into() })?;
    }
    if is_empty { Err(why_empty(file, machine_code_only).into()) } else { Ok(()) }
}

fn why_empty(file: &[u8], machine_code_only: BTreeSet<String>) -> Error {
    if !machine_code_only.is_empty() {
        Error::OnlyMachineCode(machine_code_only.into_iter().collect())
    } else if file.starts_with(b"\x7fELF") || file.starts_with(b"!<arch>") {
        Error::NoModule
    } else {
        // The readers know what is commonly mistaken for a module.
        crate::Module::parse(file).err().unwrap_or(Error::NoModule)
    }
}

fn embedded_spirv(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut done = 0;
    memchr::memmem::find_iter(file, &SPIRV_MAGIC).filter_map(move |start| {
        let words = file[start..].as_chunks::<4>().0;
        let (walked, whole) = (start >= done).then(|| spirv_length(words))?;
        done = start + 4 * walked;
        (whole > 0).then(|| &file[start..start + 4 * whole])
    })
}

/// How many words look like instructions, and how many of those end with a function. A module
/// does not state its size.
fn spirv_length(words: &[[u8; 4]]) -> (usize, usize) {
    let head = |at: usize| {
        let [a, b, c, d] = *words.get(at)?;
        let (opcode, length) =
            (u16::from_le_bytes([a, b]), usize::from(u16::from_le_bytes([c, d])));
        (length > 0 && at + length <= words.len()).then_some((opcode, length))
    };
    if !matches!(words.get(1), Some([0, _, 1, 0])) || head(HEADER_WORDS) != Some((OP_CAPABILITY, 2))
    {
        return (0, 0);
    }
    let (mut at, mut whole, mut is_between) = (HEADER_WORDS, 0, false);
    while let Some((opcode, length)) = head(at) {
        match opcode {
            OP_FUNCTION => is_between = false,
            OP_FUNCTION_END if !is_between => (whole, is_between) = (at + length, true),
            _ if is_between && !OPS_OF_DEBUG_INFO.contains(&opcode) => break,
            _ => {}
        }
        at += length;
    }
    (at, whole)
}
