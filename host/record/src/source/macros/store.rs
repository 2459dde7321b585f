//! Keeps what drivers have answered, also from one run to the next.

use std::collections::HashMap;
use std::sync::Mutex;

use bbprof_pipeline::{Cache, Key};
use bbprof_protocol::{OpenClDevice, Probe, Reason, Source, encode};

use super::probe::{self, Answers};
use super::scan::Questions;
use crate::source::dialect::Dialect;
use crate::source::error::Error;
use crate::source::options::Options;
use crate::sync::lock;

/// Changes with the probe's kernel, and with the encoding of a device.
const ANSWERS: &[u8] = b"answers 1";
/// The bytes that a probe has for its answers, beyond the length of its questions.
const ROOM: usize = 1 << 16;

pub(in crate::source) struct Store {
    cache: Option<Cache>,
    /// A failure is kept only for this run.
    known: Mutex<HashMap<Key, Result<Answers, Reason>>>,
}

pub(in crate::source) enum Lookup {
    Known(Answers),
    Unknown(Probe),
}

impl Store {
    pub(in crate::source) fn new(cache: Option<Cache>) -> Self {
        Self { cache, known: Mutex::default() }
    }

    /// The answers to `questions`, of the compiler that built `source`, or how to get them.
    pub(in crate::source) fn look_up(
        &self,
        source: &Source,
        device: &OpenClDevice,
        questions: &Questions,
    ) -> Result<Lookup, Error> {
        let dialect = Dialect::of(device);
        // The driver adds its extra options to the probe's, as it did to the application's.
        let options = Options::parse(&source.options, dialect).for_driver;
        let options = format!("-w {}", dialect.line(&options));
        let key = key(device, &source.extra_options, &options);
        let answers = lock(&self.known).entry(key).or_insert_with(|| Ok(self.load(key))).clone();
        let answers = answers.map_err(|reason| Error::Probe(reason.text))?;
        let asked = questions.all().map(String::as_str).chain(probe::COMMON.split_whitespace());
        let mut open = Vec::from_iter(asked.filter(|name| !answers.values.contains_key(*name)));
        if open.is_empty() {
            return Ok(Lookup::Known(answers));
        }
        if source.extra_options != device.extra_options {
            return Err(Error::OtherExtraOptions);
        }
        open.sort_unstable();
        open.dedup();
        let bytes = ROOM + open.iter().map(|name| name.len() + 1).sum::<usize>();
        let text = probe::kernel(&open, bytes);
        Ok(Lookup::Unknown(Probe { text, options, bytes: bytes as u64 }))
    }

    /// Takes what a probe with `options` wrote.
    pub(in crate::source) fn learn(
        &self,
        device: &OpenClDevice,
        options: &str,
        written: Result<Vec<u8>, Reason>,
    ) -> Result<(), Error> {
        let key = key(device, &device.extra_options, options);
        let mut known = lock(&self.known);
        let written = written.inspect_err(|reason| drop(known.insert(key, Err(reason.clone()))));
        let written = written.map_err(|reason| Error::Probe(reason.text))?;
        let no_answer = || Error::Probe("it left no answer; PoCL needs `ld` on PATH".into());
        let mut answers = Answers::parse(&written).ok_or_else(no_answer)?;
        // Another run may have added to the cache.
        answers.values.extend(self.load(key).values);
        answers.values.extend(known.remove(&key).into_iter().flatten().flat_map(|old| old.values));
        if let Some(cache) = &self.cache {
            // An entry that is lost only costs another probe.
            let _ = cache.put(key, &answers.to_bytes());
        }
        known.insert(key, Ok(answers));
        Ok(())
    }

    fn load(&self, key: Key) -> Answers {
        let stored = self.cache.as_ref().and_then(|cache| cache.get(key));
        stored.and_then(|bytes| Answers::parse(&bytes)).unwrap_or_default()
    }
}

fn key(device: &OpenClDevice, extra_options: &str, options: &str) -> Key {
    let compiler =
        OpenClDevice { local_bytes: 0, extra_options: extra_options.into(), ..device.clone() };
    Key::of(&[ANSWERS, &encode(&compiler), options.as_bytes()])
}
