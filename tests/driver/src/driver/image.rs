//! What can be loaded: PTX, a fatbin or a cubin.
//!
//! The cubin that this driver's linker makes is an ELF header, which tells its size as a real one's does, and then the linked modules
//! with a NUL after each. Their bytes are inverted, since a real cubin holds no text to be found.

use super::fatbin;
use crate::error::LoadError;
use crate::program::Program;

pub(crate) const HEADER_BYTES: usize = 64;
pub(crate) const ELF: &[u8] = b"\x7fELF";
/// 64 bits, little-endian, version 1, and an ABI that no other compiler uses.
const IDENTITY: &[u8] = b"\x7fELF\x02\x01\x01\xfe";
/// Where the header has `e_shoff`, `e_ehsize`, and in its padding a limit on registers.
const SIZE_AT: usize = 40;
const HEADER_SIZE_AT: usize = 52;
const REGISTERS_AT: usize = 15;

pub(crate) fn size_of_cubin(header: &[u8]) -> usize {
    let field = |at: usize, bytes| crate::memory::number(&header[at..][..bytes]) as usize;
    // A real one ends with its program headers or its section headers.
    (field(32, 8) + field(54, 2) * field(56, 2))
        .max(field(SIZE_AT, 8) + field(58, 2) * field(60, 2))
}

pub(super) fn cubin(modules: &[Vec<u8>], most_registers: Option<u8>) -> Vec<u8> {
    let mut cubin = IDENTITY.to_vec();
    cubin.resize(HEADER_BYTES, 0);
    cubin.extend(modules.iter().flat_map(|text| text.iter().chain(&[0])).map(|byte| !byte));
    let size = cubin.len() as u64;
    cubin[SIZE_AT..][..8].copy_from_slice(&size.to_le_bytes());
    (cubin[HEADER_SIZE_AT], cubin[REGISTERS_AT]) =
        (HEADER_BYTES as u8, most_registers.unwrap_or(0));
    cubin
}

pub(crate) fn program(image: &[u8], architecture: u32) -> Result<Program, LoadError> {
    let (text, most_registers) = if image.starts_with(IDENTITY) && image.len() > HEADER_BYTES {
        (image[HEADER_BYTES..].iter().map(|byte| !byte).collect(), image[REGISTERS_AT])
    } else if image.starts_with(ELF) {
        (fatbin::text_of_cubin(image), 0)
    } else if image.starts_with(&fatbin::MAGIC) {
        (fatbin::text_for(image, architecture), 0)
    } else {
        (image.to_vec(), 0)
    };
    let mut program =
        Program::link(String::from_utf8_lossy(&text).trim_end_matches('\0').split('\0'))?;
    for function in program.functions.iter_mut().filter(|_| most_registers > 0) {
        function.limits.registers.get_or_insert(most_registers.into());
    }
    Ok(program)
}
