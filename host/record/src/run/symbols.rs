//! The functions and source lines of addresses in a program, from its own tables.

use std::path::Path;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use bbprof_counters::limits::CONTAINER_BYTES;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection};

pub(super) type Elf<'a> = ElfFile64<'a, object::LittleEndian>;
pub(super) type Lines<'a> = addr2line::Context<EndianSlice<'a, LittleEndian>>;

/// Has `read` look at the ELF file at `path`, if that is one, and at its line tables.
pub(super) fn with_tables<T>(
    path: &Path,
    read: impl FnOnce(&Elf, Option<&Lines>) -> T,
) -> Option<T> {
    path.metadata()
        .ok()
        .filter(|found| found.is_file() && found.len() <= CONTAINER_BYTES as u64)?;
    let bytes = std::fs::read(path).ok()?;
    let elf = Elf::parse(&*bytes).ok()?;
    let section = |id: SectionId| {
        let data = elf.section_by_name(id.name()).and_then(|section| section.data().ok());
        Ok::<_, ()>(EndianSlice::new(data.unwrap_or_default(), LittleEndian))
    };
    let lines = Dwarf::load(section).ok().and_then(|all| addr2line::Context::from_dwarf(all).ok());
    Some(read(&elf, lines.as_ref()))
}
