//! Kernels and their parameters, as a host sees them.

use serde::{Deserialize, Serialize};

use super::Space;
use crate::FunctionId;

/// A function that a host can launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Kernel {
    /// The name that a host asks for.
    pub name: String,
    /// Its body.
    pub function: FunctionId,
    /// The parameters of the original, without any that the rewrite adds.
    pub parameters: Vec<Parameter>,
    /// The only work-group size that it may be launched with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub required_group: Option<[u32; 3]>,
}

/// A parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Parameter {
    /// Its name, if the module keeps one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What a host passes for it.
    #[serde(flatten)]
    pub kind: ParameterKind,
}

/// What a host passes for a parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum ParameterKind {
    /// A number, or a vector of numbers.
    Number {
        /// The type of each lane. Neither IR tells signed from unsigned reliably.
        scalar: Scalar,
        /// 1 for a scalar.
        lanes: u32,
    },
    /// A pointer.
    Pointer {
        /// The memory that it points into.
        space: Space,
        /// The type of number there, if the module says.
        element: Option<Scalar>,
    },
    /// 64 bits that are a pointer or an integer: PTX often does not say which.
    Word,
    /// A structure or an array, passed by value.
    Bytes {
        /// Its size.
        size: u64,
    },
    /// An image, a sampler, a pipe or a queue.
    Object {
        /// Which of them.
        what: String,
    },
}

/// A type of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "each name says it all")]
pub enum Scalar {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Scalar {
    /// The size of one number, in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

impl std::fmt::Display for Parameter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(name) = &self.name {
            write!(f, "{}: ", name.escape_debug())?;
        }
        match &self.kind {
            ParameterKind::Number { scalar, lanes: 1 } => write!(f, "{scalar}"),
            ParameterKind::Number { scalar, lanes } => write!(f, "{scalar}x{lanes}"),
            ParameterKind::Pointer { space, element: Some(to) } => write!(f, "{space} {to}[]"),
            ParameterKind::Pointer { space, element: None } => write!(f, "{space} pointer"),
            ParameterKind::Word => write!(f, "pointer or u64"),
            ParameterKind::Bytes { size } => write!(f, "{size} bytes"),
            ParameterKind::Object { what } => write!(f, "{}", what.escape_debug()),
        }
    }
}

/// Shows the signature: `saxpy(a: f32, x: global f32[])`.
impl std::fmt::Display for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parameters: Vec<String> = self.parameters.iter().map(ToString::to_string).collect();
        write!(f, "{}({})", self.name.escape_debug(), parameters.join(", "))
    }
}
