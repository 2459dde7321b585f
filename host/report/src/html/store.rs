//! The parts of a page's data that its first screen does not need. They are compressed in batches, and
//! the page unpacks a batch when a view asks for a part of it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

/// A batch is closed once its JSON is this long.
const BATCH_BYTES: usize = 1 << 18;
const FASTEST: u8 = 1;

/// A batch, and a position in it.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Part(usize, usize);

#[derive(Default)]
pub(super) struct Store {
    batches: Vec<String>,
    /// The start of a JSON array.
    open: Vec<u8>,
    parts: usize,
}

impl Store {
    pub(super) fn put(&mut self, value: &impl Serialize) -> Part {
        let part = Part(self.batches.len(), self.parts);
        self.open.push(if self.parts == 0 { b'[' } else { b',' });
        // Writing to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.open, value);
        self.parts += 1;
        if self.open.len() >= BATCH_BYTES {
            self.close();
        }
        part
    }

    /// Unless the list is empty.
    pub(super) fn put_any(&mut self, list: &[impl Serialize]) -> Option<Part> {
        (!list.is_empty()).then(|| self.put(&list))
    }

    fn close(&mut self) {
        if std::mem::take(&mut self.parts) > 0 {
            self.open.push(b']');
            let packed = miniz_oxide::deflate::compress_to_vec_zlib(&self.open, FASTEST);
            self.batches.push(STANDARD.encode(packed));
            self.open.clear();
        }
    }

    /// Each batch as a zlib stream in base64.
    pub(super) fn finish(mut self) -> Vec<String> {
        self.close();
        self.batches
    }
}
