//! Arrays of numbers.

use bbprof_counters::Scalar;

pub(super) const SCALARS: [Scalar; 11] = {
    use Scalar::*;
    [U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64]
};

/// The element type and the sizes of an array in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Shape {
    pub(super) scalar: Scalar,
    pub(super) sizes: Vec<usize>,
}

/// An array with its little-endian contents.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Array {
    pub(super) shape: Shape,
    pub(super) bytes: Vec<u8>,
}
