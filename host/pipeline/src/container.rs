//! Finds the modules in a file, which may be one, or an executable, a library or a fatbin.

use std::borrow::Cow;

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

/// Every module in `file`: at least one.
pub fn find_modules(file: &[u8]) -> Result<Vec<Found<'_>>, Error> {
    let whole = |ir| Ok(vec![Found { ir, bytes: file.into() }]);
    if spirv::Module::has_magic(file) {
        return whole(Ir::Spirv);
    } else if ptx::Module::is_ptx(file) {
        return whole(Ir::Ptx);
    } else if let Some(with_lines) = crate::triton_ptx(file) {
        return Ok(vec![Found { ir: Ir::Ptx, bytes: with_lines.into() }]);
    }
    let extracted = ptx::extract(file)?;
    let found = extracted.modules.into_iter().map(|bytes| Found { ir: Ir::Ptx, bytes });
    let embedded = embedded_spirv(file).map(|bytes| Found { ir: Ir::Spirv, bytes: bytes.into() });
    let found: Vec<Found> = found.chain(embedded).collect();
    if !found.is_empty() {
        Ok(found)
    } else if !extracted.machine_code_only.is_empty() {
        Err(Error::OnlyMachineCode(extracted.machine_code_only.into_iter().collect()))
    } else if file.starts_with(b"\x7fELF") || file.starts_with(b"!<arch>") {
        Err(Error::NoModule)
    } else {
        // The readers know what is commonly mistaken for a module.
        Err(crate::Module::parse(file).err().unwrap_or(Error::NoModule))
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
