//! Fits arguments to a kernel's signature.

use std::fmt;

use bbprof_counters::{Kernel, ParameterKind as Kind, Scalar, Space};
use bbprof_runtime::Argument;

use super::error::LaunchError;

/// One argument of a kernel. Its bytes are little-endian.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A number or a vector: the type of each lane, and all lanes.
    Number(Scalar, Vec<u8>),
    /// A buffer, or a struct that is passed by value: the type of each element, and all elements.
    Buffer(Scalar, Vec<u8>),
    /// So many bytes of local memory.
    Local(usize),
    /// A null pointer.
    Null,
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(scalar, bytes) => match bytes.len() / scalar.size() {
                1 => write!(f, "a number of type {scalar}"),
                lanes => write!(f, "a vector of {lanes} {scalar}"),
            },
            Self::Buffer(scalar, bytes) => {
                write!(f, "a buffer of {scalar}[{}]", bytes.len() / scalar.size())
            }
            Self::Local(_) => f.write_str("local memory"),
            Self::Null => f.write_str("null"),
        }
    }
}

/// `values`, as a driver takes them for `kernel`.
pub(super) fn arguments(kernel: &Kernel, values: Vec<Value>) -> Result<Vec<Argument>, LaunchError> {
    let boxed = || Box::new(kernel.clone());
    let misfit = |problem| LaunchError::Arguments { kernel: boxed(), problem };
    if let Some(object) = kernel.parameters.iter().find(|p| matches!(p.kind, Kind::Object { .. })) {
        return Err(LaunchError::ObjectParameter { kernel: boxed(), parameter: object.clone() });
    }
    let (wanted, given) = (kernel.parameters.len(), values.len());
    if wanted != given {
        let noun = if wanted == 1 { "argument" } else { "arguments" };
        return Err(misfit(format!("{:?} takes {wanted} {noun}, not {given}", kernel.name)));
    }
    let pairs = kernel.parameters.iter().zip(values).enumerate();
    let fitted = pairs.map(|(index, (parameter, value))| {
        let problem = format!("argument {index} is {value}, but must be `{parameter}`");
        fit(&parameter.kind, value).ok_or_else(|| misfit(problem))
    });
    fitted.collect()
}

fn fit(kind: &Kind, value: Value) -> Option<Argument> {
    match (kind, value) {
        (Kind::Number { scalar, lanes }, Value::Number(given, mut bytes)) => {
            let fits = given.size() == scalar.size()
                && given.is_float() == scalar.is_float()
                && bytes.len() == *lanes as usize * scalar.size();
            // A vector of three is passed as one of four.
            bytes.resize(bytes.len().next_power_of_two(), 0);
            fits.then_some(Argument::Value(bytes))
        }
        (Kind::Pointer { space: Space::Local, .. }, Value::Local(bytes)) => {
            Some(Argument::Local(bytes))
        }
        (Kind::Pointer { space: Space::Local, .. }, _) => None,
        (Kind::Pointer { .. } | Kind::Word, Value::Null) => Some(Argument::Buffer(Vec::new())),
        // Compilers copy anything as integers, so only a pointer to floats tells its type.
        (Kind::Pointer { element: Some(element), .. }, Value::Buffer(given, _))
            if element.is_float() && *element != given =>
        {
            None
        }
        (Kind::Pointer { .. } | Kind::Word, Value::Buffer(_, bytes)) => {
            Some(Argument::Buffer(bytes))
        }
        (Kind::Word, Value::Number(_, bytes)) => {
            (bytes.len() == 8).then_some(Argument::Value(bytes))
        }
        (Kind::Bytes { size }, Value::Number(_, bytes) | Value::Buffer(_, bytes)) => {
            (bytes.len() as u64 == *size).then_some(Argument::Value(bytes))
        }
        _ => None,
    }
}
