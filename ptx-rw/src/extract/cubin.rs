//! What machine code says of the PTX that it came from.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};

use crate::Module;

/// The options of ptxas that can change what a program computes, as a cubin spells them.
const DECISIVE: [&str; 5] = ["-fmad", "-dlcm", "-dscm", "-flcm", "-fscm"];

/// The PTX that a cubin keeps when it is built with line information. It has no `.loc` or `.file`.
pub fn cubin_ptx(cubin: &[u8]) -> Vec<Vec<u8>> {
    let Ok(elf) = ElfFile64::<Endianness>::parse(cubin) else { return Vec::new() };
    let sections = elf
        .sections()
        .filter(|section| section.name().is_ok_and(|name| name.starts_with(".nv_debug_ptx_txt")));
    // Sections that overlap would multiply the file.
    let mut room = cubin.len();
    let fits = |text: &&[u8]| room.checked_sub(text.len()).map(|left| room = left).is_some();
    let texts = sections.filter_map(|section| section.data().ok()).take_while(fits);
    // Each line is a C string.
    let lines =
        |text: &[u8]| text.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }).collect();
    texts.map(lines).filter(|text: &Vec<u8>| Module::is_ptx(text)).collect()
}

/// The architecture of a cubin, such as 90, or nothing if `bytes` are not one.
pub fn cubin_architecture(bytes: &[u8]) -> Option<u32> {
    let header: &[u8; 64] = bytes.first_chunk()?;
    let is_cubin = header.starts_with(&object::elf::ELFMAG) && header[18..20] == [190, 0];
    // Version 8 of the ABI moved the architecture to the second byte of the flags.
    is_cubin.then(|| header[if header[8] < 8 { 48 } else { 49 }].into())
}

/// The options that ptxas made `cubin` with, as far as they can change results. Toolkits record
/// them from CUDA 12.8 on.
pub fn cubin_options(cubin: &[u8]) -> String {
    let elf = ElfFile64::<Endianness>::parse(cubin).ok();
    let note = elf.as_ref().and_then(|elf| elf.section_by_name(".note.nv.tkinfo")?.data().ok());
    let text = String::from_utf8_lossy(note.unwrap_or_default());
    let words = Vec::from_iter(text.split([' ', '\0']));
    let value = |name| words.windows(2).find(|pair| pair[0] == name).map(|pair| pair.join("="));
    Vec::from_iter(DECISIVE.into_iter().filter_map(value)).join(" ")
}
