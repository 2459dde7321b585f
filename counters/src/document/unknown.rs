//! What a newer release wrote, and this one does not know.
//!
//! An unknown field cannot be summed or renumbered, so a file that has one can be read but not
//! written again. An unknown value leaves a known field without a meaning, so the file is refused.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_ignored::Path;

/// No more than this many are named.
const NAMED: usize = 12;

/// Fields that were passed over, each as a path such as `kernels[].memory`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct UnknownFields(pub(crate) BTreeSet<String>);

impl UnknownFields {
    pub(crate) fn extend(&mut self, more: impl IntoIterator<Item = String>) {
        for field in more {
            if self.0.len() < NAMED {
                self.0.insert(field);
            }
        }
    }
}

/// Parses `json`, and notes what `T` has no place for. Nothing is seen inside a type that serde
/// buffers, for `flatten`, `tag` or `untagged`: such a type has to deny unknown fields.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<(T, UnknownFields)> {
    let (mut parser, mut fields) =
        (serde_json::Deserializer::from_slice(json), UnknownFields::default());
    let value = serde_ignored::deserialize(&mut parser, |path| fields.extend([spell(&path)]))?;
    parser.end()?;
    Ok((value, fields))
}

fn spell(path: &Path) -> String {
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, .. } => spell(parent) + "[]",
        Path::Map { parent: Path::Root, key } => format!("{:.80}", key.escape_debug().to_string()),
        Path::Map { parent, key } => {
            format!("{}.{:.80}", spell(parent), key.escape_debug().to_string())
        }
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => spell(parent),
    }
}

/// The word that `error` is about, if it is about an unknown one. serde tells only by its message.
pub(super) fn value(error: &serde_json::Error) -> Option<String> {
    let message = error.to_string();
    let starts = ["unknown variant `", "unknown field `"];
    let rest = starts.iter().find_map(|start| message.strip_prefix(start))?;
    Some(rest.split('`').next()?.chars().take(80).collect())
}
