//! NVIDIA's fatbins and cubins. Machine code is run as the PTX that `-lineinfo` keeps in it.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};

use super::trace;
use crate::error::stop;
use crate::memory::number;

pub(crate) const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
pub(crate) const HEADER_BYTES: usize = 16;
const PTX: usize = 1;
const COMPRESSED: usize = 0xf000;

fn field(bytes: &[u8], at: usize, size: usize) -> usize {
    number(&bytes[at..][..size]) as usize
}

pub(crate) fn size(header: &[u8]) -> usize {
    HEADER_BYTES + field(header, 8, 8)
}

pub(super) fn text_of_cubin(cubin: &[u8]) -> Vec<u8> {
    let elf = ElfFile64::<Endianness>::parse(cubin).unwrap_or_else(|error| stop(error));
    let text = elf.section_by_name(".nv_debug_ptx_txt").and_then(|section| section.data().ok());
    let text = text.unwrap_or_else(|| stop("it runs a cubin only if that was made with -lineinfo"));
    text.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }).collect()
}

/// What a device of `architecture` runs: machine code of its family, or else the newest PTX.
pub(super) fn text_for(fatbin: &[u8], architecture: u32) -> Vec<u8> {
    let (mut rest, mut entries) = (&fatbin[HEADER_BYTES..size(fatbin)], Vec::new());
    while !rest.is_empty() {
        let (header, after) = rest.split_at(field(rest, 4, 4));
        let (contents, after) = after.split_at(field(header, 8, 8));
        let (is_ptx, own) = (field(header, 0, 2) == PTX, field(header, 28, 4) as u32);
        if own <= architecture && (is_ptx || own / 10 == architecture / 10) {
            entries.push((!is_ptx, own, header, contents));
        }
        rest = after;
    }
    match entries.into_iter().max() {
        None => stop(format!("the fatbin has nothing for sm_{architecture}")),
        Some((_, _, header, _)) if field(header, 40, 8) & COMPRESSED != 0 => {
            stop("the fatbin is compressed")
        }
        Some((true, _, _, cubin)) => text_of_cubin(cubin),
        Some((false, _, header, text)) => {
            let at = field(header, 20, 4);
            let options = &header[field(header, at, 4)..][..field(header, at + 4, 4)];
            trace(format_args!("ptxas {}", String::from_utf8_lossy(options).trim()));
            text.into()
        }
    }
}
