//! The device code that an object carries. The linker joins those of all the objects that it takes.

use object::{Object, ObjectSection};

use crate::device::Manifest;
use crate::error::{Error, Result};
use crate::words::literal;

const SECTION: &str = ".bbprof.cc";
/// The number changes with what translated code and the runtime expect of each other.
const MARK: &[u8] = b"bbprof cc 1\n";

pub(super) struct Part {
    pub(super) manifest: Manifest,
    pub(super) bitcode: Vec<u8>,
}

fn unreadable(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Unreadable("the kernels of an object; compile it again", cause.into())
}

impl Part {
    /// The C that puts it into an object.
    pub(super) fn definition(&self) -> Result<String> {
        let manifest = serde_json::to_vec(&self.manifest).map_err(unreadable)?;
        let [a, b] = [&manifest, &self.bitcode].map(|own| (own.len() as u64).to_le_bytes());
        let bytes = [MARK, &a, &manifest, &b, &self.bitcode].concat();
        Ok(format!(
            "__attribute__((section(\"{SECTION}\"), used, retain)) static const char __bbprof_part[{}] = {};\n",
            bytes.len(),
            literal(&bytes)
        ))
    }

    pub(super) fn all_in(executable: &[u8]) -> Result<Vec<Self>> {
        let file = object::File::parse(executable).map_err(unreadable)?;
        let mut rest = file
            .section_by_name(SECTION)
            .map_or(Ok(&[][..]), |own| own.data())
            .map_err(unreadable)?;
        let mut parts = Vec::new();
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            rest = rest[start..]
                .strip_prefix(MARK)
                .ok_or_else(|| unreadable("another release made them"))?;
            let mut take = || {
                let (length, after) = rest.split_first_chunk()?;
                let own;
                (own, rest) =
                    after.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
                Some(own)
            };
            let (manifest, bitcode) =
                take().zip(take()).ok_or_else(|| unreadable("they are cut short"))?;
            parts.push(Self {
                manifest: serde_json::from_slice(manifest).map_err(unreadable)?,
                bitcode: bitcode.into(),
            });
        }
        Ok(parts)
    }
}
