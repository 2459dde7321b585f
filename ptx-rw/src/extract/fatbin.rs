//! NVIDIA's container of one module in several forms. All numbers in it are little-endian.

use std::borrow::Cow;

use bbprof_counters::limits;

use crate::{ExtractError, Module};

const ENTRY_HEADER_BYTES: usize = 64;
const SUFFIXES: [(EntryFlags, &str); 2] =
    [(EntryFlags::ARCHITECTURE_SPECIFIC, "a"), (EntryFlags::FAMILY_SPECIFIC, "f")];

/// One module, as PTX and as machine code for some architectures.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fatbin<'a> {
    /// The forms of the module.
    pub entries: Vec<Entry<'a>>,
    /// The size of the whole fatbin, in bytes.
    pub size: usize,
}

/// One form of a module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// What it is.
    pub kind: EntryKind,
    /// The architecture that it is for, such as 90.
    pub architecture: u32,
    /// How it is stored, and how strictly the architecture is meant.
    pub flags: EntryFlags,
    header: &'a [u8],
    stored: &'a [u8],
    plain_size: u64,
    offset: usize,
}

/// What an [`Entry`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EntryKind {
    /// PTX text.
    Ptx,
    /// Machine code, as an ELF file.
    Cubin,
    /// Something else, such as the IR for link-time optimisation.
    Other(u16),
}

bitflags::bitflags! {
    /// The flags of an [`Entry`].
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct EntryFlags: u64 {
        /// Compressed by an early toolkit.
        const LEGACY_COMPRESSION = 0x1000;
        /// A raw LZ4 block.
        const LZ4 = 0x2000;
        /// A zstd frame.
        const ZSTD = 0x8000;
        /// For exactly this architecture, as `sm_90a` is.
        const ARCHITECTURE_SPECIFIC = 0x10_0000;
        /// For this architecture's family, as `sm_100f` is.
        const FAMILY_SPECIFIC = 0x20_0000;
    }
}

/// The number of `N` bytes at `offset`.
fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<u64> {
    let field: &[u8; N] = bytes.get(offset..)?.first_chunk()?;
    Some(field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn damaged(offset: usize, cause: impl ToString) -> ExtractError {
    ExtractError::Damaged { offset, cause: cause.to_string() }
}

impl<'a> Fatbin<'a> {
    /// How every fatbin starts: a magic number, version 1, and the size of its header.
    pub const MAGIC: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];

    /// The size of the fatbin that starts with `header`, for those who have only a pointer.
    pub fn size_from_header(header: &[u8; 16]) -> Option<usize> {
        let body = field::<8>(header, 8).filter(|_| header.starts_with(&Self::MAGIC))?;
        usize::try_from(body).ok()?.checked_add(header.len())
    }

    /// Lists the entries of the fatbin that `bytes` start with. Nothing is unpacked yet.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ExtractError> {
        let size = bytes.first_chunk().and_then(Self::size_from_header);
        let size = size.ok_or_else(|| damaged(0, "it has no header"))?;
        let bytes = bytes.get(..size).ok_or_else(|| damaged(bytes.len(), "it is cut short"))?;
        let (mut entries, mut offset) = (Vec::new(), 16);
        while offset < size {
            let (entry, length) = Entry::parse(&bytes[offset..], offset)
                .ok_or_else(|| damaged(offset, "an entry does not fit in it"))?;
            entries.push(entry);
            offset += length;
        }
        Ok(Self { entries, size })
    }

    /// A fatbin of `module` alone. Only so can a driver be given `options` for its ptxas.
    pub fn of_ptx(module: &Module, options: &str) -> Vec<u8> {
        const LINUX_64: u64 = 0x11;
        const OPTIONS_AT: usize = ENTRY_HEADER_BYTES + 8;
        let padded = |bytes: &[u8]| [bytes, &vec![0; 8 - bytes.len() % 8]].concat();
        let (text, version) = (padded(module.to_loadable_text().as_bytes()), module.version());
        let strictness = SUFFIXES.iter().find(|(_, suffix)| module.target().ends_with(suffix));
        let mut header = [vec![0; OPTIONS_AT], padded(options.as_bytes())].concat();
        for (at, bytes, value) in [
            (0, 4, 0x0101_0001),
            (4, 4, header.len() as u64),
            (8, 8, text.len() as u64),
            (20, 4, ENTRY_HEADER_BYTES as u64),
            (24, 4, u64::from(version.major << 16 | version.minor)),
            (28, 4, module.architecture().into()),
            (40, 8, LINUX_64 | strictness.map_or(0, |(flag, _)| flag.bits())),
            (ENTRY_HEADER_BYTES, 4, OPTIONS_AT as u64),
            (ENTRY_HEADER_BYTES + 4, 4, options.len() as u64),
        ] {
            header[at..at + bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
        }
        let size = (header.len() + text.len()) as u64;
        [&Self::MAGIC[..], &size.to_le_bytes(), &header, &text].concat()
    }
}

impl<'a> Entry<'a> {
    fn parse(bytes: &'a [u8], offset: usize) -> Option<(Self, usize)> {
        let header = usize::try_from(field::<4>(bytes, 4)?).ok()?;
        let end = header.checked_add(field::<8>(bytes, 8)?.try_into().ok()?)?;
        let padded = bytes.get(header..end).filter(|_| header >= ENTRY_HEADER_BYTES)?;
        let flags = EntryFlags::from_bits_retain(field::<8>(bytes, 40)?);
        let is_packed = flags.intersects(EntryFlags::LZ4 | EntryFlags::ZSTD);
        let entry = Self {
            kind: match field::<2>(bytes, 0)? {
                1 => EntryKind::Ptx,
                2 => EntryKind::Cubin,
                other => EntryKind::Other(other as u16),
            },
            architecture: field::<4>(bytes, 28)? as u32,
            flags,
            header: &bytes[..header],
            stored: if is_packed { padded.get(..field::<4>(bytes, 16)? as usize)? } else { padded },
            plain_size: field::<8>(bytes, 56)?,
            offset,
        };
        Some((entry, end))
    }

    /// The architecture as compilers spell it, such as `sm_90a`.
    pub fn target(&self) -> String {
        let suffix = SUFFIXES.into_iter().find(|&(flag, _)| self.flags.contains(flag));
        format!("sm_{}{}", self.architecture, suffix.map_or("", |(_, suffix)| suffix))
    }

    /// The options that a driver gives its ptxas for this entry.
    pub fn compiler_options(&self) -> String {
        let find = || {
            let at = field::<4>(self.header, 20).filter(|&at| at > 0)? as usize;
            let (start, length) = (field::<4>(self.header, at)?, field::<4>(self.header, at + 4)?);
            self.header.get(start as usize..)?.get(..length as usize)
        };
        String::from_utf8_lossy(find().unwrap_or_default()).trim().into()
    }

    /// Unpacks the entry. PTX comes without the NULs that pad it.
    pub fn contents(&self) -> Result<Cow<'a, [u8]>, ExtractError> {
        let mut contents = self.unpack()?;
        if self.kind == EntryKind::Ptx {
            let end = memchr::memchr(0, &contents).unwrap_or(contents.len());
            match &mut contents {
                Cow::Borrowed(bytes) => *bytes = &bytes[..end],
                Cow::Owned(bytes) => bytes.truncate(end),
            }
        }
        Ok(contents)
    }

    /// The size that the entry states, if it is compressed.
    pub(super) fn unpacked_size(&self) -> Result<Option<usize>, ExtractError> {
        match self.flags.intersects(EntryFlags::LZ4 | EntryFlags::ZSTD) {
            true if self.plain_size > limits::MODULE_BYTES as u64 => {
                Err(ExtractError::TooLarge(self.plain_size))
            }
            is_packed => Ok(is_packed.then_some(self.plain_size as usize)),
        }
    }

    fn unpack(&self) -> Result<Cow<'a, [u8]>, ExtractError> {
        if self.flags.contains(EntryFlags::LEGACY_COMPRESSION) {
            return Err(ExtractError::UnknownCompression);
        }
        let Some(size) = self.unpacked_size()? else { return Ok(self.stored.into()) };
        let is_lz4 = self.flags.contains(EntryFlags::LZ4);
        // A byte of LZ4 stands for at most 255, so a false size fills nothing.
        let room = if is_lz4 { size.min(self.stored.len().saturating_mul(255)) } else { size };
        let mut plain = Vec::new();
        plain.try_reserve_exact(room).map_err(|_| ExtractError::OutOfMemory(size))?;
        if is_lz4 {
            plain.resize(room, 0);
            let filled = lz4_flex::decompress_into(self.stored, &mut plain);
            plain.truncate(filled.map_err(|error| damaged(self.offset, error))?);
        } else {
            zstd_safe::decompress(&mut plain, self.stored)
                .map_err(|code| damaged(self.offset, zstd_safe::get_error_name(code)))?;
        }
        if plain.len() != size {
            return Err(damaged(
                self.offset,
                "an entry does not unpack to the size that it states",
            ));
        }
        Ok(plain.into())
    }
}
