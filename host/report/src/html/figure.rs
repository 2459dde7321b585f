//! A number to sort by, with its spelling.

use bbprof_text::units::{bytes, count};
use serde::Serialize;

#[derive(Clone, Serialize)]
pub(super) struct Figure(pub(super) f64, pub(super) String);

impl Figure {
    pub(super) fn count(number: impl Into<u128>) -> Self {
        let number = number.into();
        Self(number as f64, count(number))
    }

    pub(super) fn bytes(number: u64) -> Self {
        Self(number as f64, bytes(number))
    }

    /// The same, said to be a lower bound if it `is` one.
    pub(super) fn at_least(self, is: bool) -> Self {
        if is { Self(self.0, format!("≥ {}", self.1)) } else { self }
    }
}
