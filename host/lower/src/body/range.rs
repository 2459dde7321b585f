//! What a kernel that the device enqueued is told of its launch.

use crate::value::Scalar;

/// The shape of a launch that the device enqueued. Its last groups may be smaller than the others.
#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub(crate) dimensions: Scalar,
    pub(crate) offset: [Scalar; 3],
    pub(crate) size: [Scalar; 3],
}

impl Range {
    pub(crate) const WORDS: usize = 7;

    pub(crate) fn from_words([dimensions, a, b, c, x, y, z]: [Scalar; Self::WORDS]) -> Self {
        Self { dimensions, offset: [a, b, c], size: [x, y, z] }
    }

    pub(crate) fn words(self) -> impl Iterator<Item = Scalar> {
        [self.dimensions].into_iter().chain(self.offset).chain(self.size)
    }
}
