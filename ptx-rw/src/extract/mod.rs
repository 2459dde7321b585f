//! Finds PTX in fatbins, cubins, executables, libraries and archives.

mod fatbin;

use std::borrow::Cow;
use std::collections::BTreeSet;

use bbprof_counters::limits;
use memchr::memmem;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};

pub use fatbin::{Entry, EntryFlags, EntryKind, Fatbin};

use crate::edit::comments;
use crate::{ExtractError, Module};

/// What a file holds for NVIDIA's GPUs.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Extracted<'a> {
    /// Each PTX module, in the order of the file.
    pub modules: Vec<Cow<'a, [u8]>>,
    /// The targets for which some module has machine code and no PTX.
    pub machine_code_only: BTreeSet<String>,
}

/// Finds the PTX in `file`: in fatbins anywhere in it, in a cubin's debug text, and in plain
/// strings, which is how GCC embeds it.
pub fn extract(file: &[u8]) -> Result<Extracted<'_>, ExtractError> {
    let mut pieces = Vec::new();
    match ArchiveFile::parse(file) {
        Ok(archive) => {
            let members = archive.members().map_while(Result::ok);
            members
                .filter_map(|member| member.data(file).ok())
                .try_for_each(|one| split(one, &mut pieces))?;
        }
        Err(_) => split(file, &mut pieces)?,
    }
    check_size(&pieces)?;
    let mut found = Extracted::default();
    for piece in pieces {
        match piece {
            Piece::Fatbin(fatbin) => found.add_fatbin(&fatbin)?,
            Piece::Cubin(cubin, architecture) => found.add_cubin(cubin, architecture),
            Piece::Other(bytes) => found.scan_strings(bytes),
        }
    }
    Ok(found)
}

enum Piece<'a> {
    Fatbin(Fatbin<'a>),
    Cubin(&'a [u8], u32),
    Other(&'a [u8]),
}

fn split<'a>(file: &'a [u8], pieces: &mut Vec<Piece<'a>>) -> Result<(), ExtractError> {
    if let Some(architecture) = cubin_architecture(file) {
        pieces.push(Piece::Cubin(file, architecture));
        return Ok(());
    }
    let mut done = 0;
    for start in memmem::find_iter(file, &Fatbin::MAGIC) {
        if start < done {
            continue;
        }
        match Fatbin::parse(&file[start..]) {
            Ok(fatbin) => {
                pieces.push(Piece::Other(&file[done..start]));
                done = start + fatbin.size;
                pieces.push(Piece::Fatbin(fatbin));
            }
            Err(error) if start == 0 => return Err(error),
            // Programs that read fatbins have the magic number among their constants.
            Err(_) => {}
        }
    }
    pieces.push(Piece::Other(&file[done..]));
    Ok(())
}

/// Refuses a file by the sizes that it states, before anything is unpacked.
fn check_size(pieces: &[Piece]) -> Result<(), ExtractError> {
    let mut total = 0;
    for piece in pieces {
        let Piece::Fatbin(fatbin) = piece else { continue };
        for entry in sources(fatbin) {
            total += entry.unpacked_size()?.unwrap_or(0) as u64;
        }
    }
    if total > limits::UNPACKED_BYTES { Err(ExtractError::TooLargeInAll(total)) } else { Ok(()) }
}

/// The entries that hold PTX, or else those that may keep some as debug text.
fn sources<'f, 'a>(fatbin: &'f Fatbin<'a>) -> impl Iterator<Item = &'f Entry<'a>> {
    let has_ptx = fatbin.entries.iter().any(|entry| entry.kind == EntryKind::Ptx);
    let kind = if has_ptx { EntryKind::Ptx } else { EntryKind::Cubin };
    fatbin.entries.iter().filter(move |entry| entry.kind == kind)
}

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

impl<'a> Extracted<'a> {
    fn add_cubin(&mut self, cubin: &[u8], architecture: u32) {
        let texts = cubin_ptx(cubin);
        self.machine_code_only.extend(texts.is_empty().then(|| format!("sm_{architecture}")));
        self.modules.extend(texts.into_iter().map(Cow::Owned));
    }

    fn add_fatbin(&mut self, fatbin: &Fatbin<'a>) -> Result<(), ExtractError> {
        let before = self.modules.len();
        for entry in sources(fatbin) {
            match (entry.kind, entry.contents()?) {
                (EntryKind::Ptx, text) => self.modules.push(text),
                (_, cubin) => self.modules.extend(cubin_ptx(&cubin).into_iter().map(Cow::Owned)),
            }
        }
        if self.modules.len() == before {
            self.machine_code_only.extend(sources(fatbin).map(Entry::target));
        }
        Ok(())
    }

    fn scan_strings(&mut self, bytes: &'a [u8]) {
        let is_text = |byte: &&u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        let mut done = 0;
        for at in memmem::find_iter(bytes, b".version") {
            if at < done {
                continue;
            }
            let start = at - bytes[done..at].iter().rev().take_while(is_text).count();
            done = memchr::memchr(0, &bytes[at..]).map_or(bytes.len(), |length| at + length);
            // The last bytes of whatever lies before the string can look like text too.
            let comment = memmem::find(&bytes[start..at], b"//").map_or(at, |skip| start + skip);
            let is_whole = |text: &&[u8]| comments::skip_leading(text).len() == done - at;
            let text = [&bytes[comment..done], &bytes[at..done]].into_iter().find(is_whole);
            let has_contents =
                |text: &&[u8]| Module::parse(text).is_ok_and(|m| !m.items.is_empty());
            self.modules.extend(text.filter(has_contents).map(Cow::Borrowed));
        }
    }
}
