//! Reads the two types in which a derived reader would hide what a newer release added: it would
//! drop a parameter's unknown fields unseen, and take an unknown target for damage.

use serde::de::{self, Error};
use serde::{Deserialize, Deserializer};

use super::{Parameter, ParameterKind, Scalar, Space, Target};
use crate::BlockId;

#[derive(Deserialize)]
struct ParameterFields {
    name: Option<String>,
    kind: String,
    scalar: Option<Scalar>,
    lanes: Option<u32>,
    space: Option<Space>,
    element: Option<Scalar>,
    size: Option<u64>,
    what: Option<String>,
}

impl<'de> Deserialize<'de> for Parameter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use ParameterKind::{Bytes, Number, Object, Pointer, Word};
        let fields = ParameterFields::deserialize(deserializer)?;
        let kind = match fields.kind.as_str() {
            "number" => {
                fields.scalar.zip(fields.lanes).map(|(scalar, lanes)| Number { scalar, lanes })
            }
            "pointer" => fields.space.map(|space| Pointer { space, element: fields.element }),
            "word" => Some(Word),
            "bytes" => fields.size.map(|size| Bytes { size }),
            "object" => fields.what.map(|what| Object { what }),
            other => {
                let known = &["number", "pointer", "word", "bytes", "object"];
                return Err(Error::unknown_variant(other, known));
            }
        };
        let kind = kind.ok_or_else(|| Error::custom("a parameter lacks a field of its kind"))?;
        Ok(Self { name: fields.name, kind })
    }
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TargetVisitor)
    }
}

struct TargetVisitor;

impl de::Visitor<'_> for TargetVisitor {
    type Value = Target;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a block, or a way out of the function")
    }

    fn visit_u64<E: Error>(self, block: u64) -> Result<Target, E> {
        Ok(Target::Block(BlockId(block.try_into().map_err(E::custom)?)))
    }

    fn visit_i64<E: Error>(self, block: i64) -> Result<Target, E> {
        self.visit_u64(block.try_into().map_err(E::custom)?)
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<Target, E> {
        match word {
            "return" => Ok(Target::Return),
            "exit" => Ok(Target::Exit),
            "escape" => Ok(Target::Escape),
            "abort" => Ok(Target::Abort),
            _ => Err(E::unknown_variant(word, &["return", "exit", "escape", "abort"])),
        }
    }
}
