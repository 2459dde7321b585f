//! Finds PTX in fatbins, cubins, executables, libraries and archives.

mod cubin;
mod fatbin;
mod symbols;

use std::borrow::Cow;
use std::collections::BTreeSet;

use bbprof_counters::limits;
use memchr::memmem;
use object::read::archive::ArchiveFile;

pub use cubin::{cubin_architecture, cubin_options, cubin_ptx};
pub use fatbin::{Entry, EntryFlags, EntryKind, Fatbin};
pub use symbols::Symbols;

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
    let mut all = Extracted::default();
    for part in parts(file)? {
        let Extracted { modules, machine_code_only } = part?;
        all.modules.extend(modules);
        all.machine_code_only.extend(machine_code_only);
    }
    Ok(all)
}

/// The same in parts, of which each is unpacked only when it is asked for.
pub fn parts(
    file: &[u8],
) -> Result<impl Iterator<Item = Result<Extracted<'_>, ExtractError>>, ExtractError> {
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
    Ok(pieces.into_iter().map(|piece| {
        let mut found = Extracted::default();
        match piece {
            Piece::Ptx(entry) => found.modules.push(entry.contents()?),
            Piece::Cubins(entries) => found.add_cubins(&entries)?,
            Piece::Cubin(cubin, architecture) => found.add_cubin(cubin, architecture),
            Piece::Other(bytes) => found.scan_strings(bytes),
        }
        Ok(found)
    }))
}

enum Piece<'a> {
    Ptx(Entry<'a>),
    /// Those of a fatbin without PTX, which may keep some as debug text.
    Cubins(Vec<Entry<'a>>),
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
                let of_kind = |kind| fatbin.entries.iter().filter(move |e| e.kind == kind).cloned();
                match of_kind(EntryKind::Ptx).next() {
                    Some(_) => pieces.extend(of_kind(EntryKind::Ptx).map(Piece::Ptx)),
                    None => pieces.push(Piece::Cubins(of_kind(EntryKind::Cubin).collect())),
                }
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
        let entries = match piece {
            Piece::Ptx(entry) => std::slice::from_ref(entry),
            Piece::Cubins(entries) => entries,
            Piece::Cubin(..) | Piece::Other(_) => &[],
        };
        for entry in entries {
            total += entry.unpacked_size()?.unwrap_or(0) as u64;
        }
    }
    if total > limits::UNPACKED_BYTES { Err(ExtractError::TooLargeInAll(total)) } else { Ok(()) }
}

impl<'a> Extracted<'a> {
    fn add_cubin(&mut self, cubin: &[u8], architecture: u32) {
        let texts = cubin_ptx(cubin);
        self.machine_code_only.extend(texts.is_empty().then(|| format!("sm_{architecture}")));
        self.modules.extend(texts.into_iter().map(Cow::Owned));
    }

    fn add_cubins(&mut self, entries: &[Entry]) -> Result<(), ExtractError> {
        for entry in entries {
            self.modules.extend(cubin_ptx(&entry.contents()?).into_iter().map(Cow::Owned));
        }
        if self.modules.is_empty() {
            self.machine_code_only.extend(entries.iter().map(Entry::target));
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
