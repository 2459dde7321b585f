//! Finds the kind and the format of a file. bbprof writes them first, so the rest is not read.

use serde::Deserializer;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};

pub(super) fn read(text: &str) -> serde_json::Result<(String, u32)> {
    let mut header = Header::default();
    // The parser calls it an error to stop in the middle of an object.
    let outcome = serde_json::Deserializer::from_str(text).deserialize_map(&mut header);
    let missing = || outcome.err().unwrap_or_else(|| Error::custom("no kind or no format"));
    header.kind.zip(header.format).ok_or_else(missing)
}

#[derive(Default)]
struct Header {
    kind: Option<String>,
    format: Option<u32>,
}

impl<'de> Visitor<'de> for &mut Header {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while (self.kind.is_none() || self.format.is_none())
            && let Some(key) = map.next_key::<String>()?
        {
            match key.as_str() {
                "bbprof" => self.kind = Some(map.next_value()?),
                "format" => self.format = Some(map.next_value()?),
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
