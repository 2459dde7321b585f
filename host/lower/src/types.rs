//! Types, and the scalars that each consists of.

use bbprof_spirv_rw::Id;
use spirv::StorageClass;

use crate::error::{Result, mistyped, unsupported};
use crate::value::{Kind, Space};

pub(crate) enum Shape {
    Void,
    Scalar(Kind),
    Pointer(Space, Id),
    /// A vector or an array: its element, and how many there are.
    Repeated(Id, u64),
    /// Each member and its offset.
    Struct(Vec<(Id, u64)>),
}

pub(crate) struct Type {
    pub(crate) shape: Shape,
    pub(crate) size: u64,
    pub(crate) alignment: u64,
    /// How many scalars it has.
    pub(crate) count: u64,
    /// How deep it nests.
    pub(crate) depth: u32,
}

/// One scalar of a type.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub(crate) offset: u64,
    pub(crate) kind: Kind,
}

/// `count` scalars side by side.
pub(crate) fn row(kind: Kind, count: usize) -> Vec<Leaf> {
    (0..count as u64).map(|lane| Leaf { offset: lane * kind.bytes(), kind }).collect()
}

pub(crate) fn space_of(class: u32) -> Result<Space> {
    Ok(match StorageClass::from_u32(class).ok_or_else(mistyped)? {
        StorageClass::CrossWorkgroup => Space::Global,
        StorageClass::UniformConstant => Space::Constant,
        StorageClass::Workgroup => Space::Local,
        StorageClass::Function => Space::Private,
        StorageClass::Generic => Space::Generic,
        StorageClass::Input => Space::Input,
        other => return Err(unsupported(format!("the storage class {other:?}"))),
    })
}
