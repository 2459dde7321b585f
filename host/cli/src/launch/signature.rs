//! Fits the arguments that the user gave to a kernel's signature.

use anyhow::{Result, bail};
use bbprof_counters::{Kernel, Parameter, ParameterKind as Kind, Space};
use bbprof_runtime::Argument;

use super::spec::{Array, Shape, Spec};

/// The arguments for `kernel`, and the shape of each that is a buffer.
pub(super) fn arguments(
    kernel: &Kernel,
    specs: &[Spec],
) -> Result<(Vec<Argument>, Vec<Option<Shape>>)> {
    let misfit = |problem: String| {
        let examples: String = kernel.parameters.iter().map(example).collect();
        let examples = if examples.is_empty() { " no --arg".into() } else { examples };
        format!("{problem}\nsignature: {kernel}\nhelp: for example, pass{examples}")
    };
    let (wanted, given) = (kernel.parameters.len(), specs.len());
    if let Some(object) = kernel.parameters.iter().find(|p| matches!(p.kind, Kind::Object { .. })) {
        bail!(
            "`bbprof launch` cannot make the argument `{object}`\nsignature: {kernel}\n\
             help: run the kernel from host code; `spv-instrument --help` shows how"
        );
    }
    if wanted != given {
        let noun = if wanted == 1 { "argument" } else { "arguments" };
        bail!(misfit(format!("{:?} takes {wanted} {noun}, not {given}", kernel.name)));
    }
    let mut fitted = (Vec::new(), Vec::new());
    for (index, (parameter, spec)) in kernel.parameters.iter().zip(specs).enumerate() {
        let buffer = spec.buffer(index as u64)?;
        let shape = buffer.as_ref().map(|array| array.shape.clone());
        let Some(argument) = fit(&parameter.kind, spec, buffer) else {
            let given = match (spec, shape) {
                (Spec::Number(Array { shape, .. }), _) => match shape.sizes[..] {
                    [1] => format!("a number of type {}", shape.scalar),
                    _ => format!("a vector of {} {}", shape.sizes[0], shape.scalar),
                },
                (_, Some(shape)) => format!("a buffer of {}{:?}", shape.scalar, shape.sizes),
                (Spec::Local(_), _) => "local memory".into(),
                _ => "null".into(),
            };
            bail!(misfit(format!("argument {index} is {given}, but must be `{parameter}`")));
        };
        fitted.1.push(shape.filter(|_| matches!(argument, Argument::Buffer(_))));
        fitted.0.push(argument);
    }
    Ok(fitted)
}

fn fit(kind: &Kind, spec: &Spec, buffer: Option<Array>) -> Option<Argument> {
    match (kind, spec, buffer) {
        (Kind::Number { scalar, lanes }, Spec::Number(Array { shape, bytes }), _) => {
            let fits = shape.scalar.size() == scalar.size()
                && shape.scalar.is_float() == scalar.is_float()
                && shape.sizes == [*lanes as usize];
            // A vector of three is passed as one of four.
            let mut bytes = bytes.clone();
            bytes.resize(bytes.len().next_power_of_two(), 0);
            fits.then_some(Argument::Value(bytes))
        }
        (Kind::Pointer { space: Space::Local, .. }, Spec::Local(bytes), _) => {
            Some(Argument::Local(*bytes))
        }
        (Kind::Pointer { space: Space::Local, .. }, ..) => None,
        (Kind::Pointer { .. } | Kind::Word, Spec::Null, _) => Some(Argument::Buffer(Vec::new())),
        // Compilers copy anything as integers, so only a pointer to floats tells its type.
        (Kind::Pointer { element: Some(element), .. }, _, Some(array))
            if element.is_float() && *element != array.shape.scalar =>
        {
            None
        }
        (Kind::Pointer { .. } | Kind::Word, _, Some(array)) => Some(Argument::Buffer(array.bytes)),
        (Kind::Word, Spec::Number(Array { bytes, .. }), _) => {
            (bytes.len() == 8).then(|| Argument::Value(bytes.clone()))
        }
        (Kind::Bytes { size }, Spec::Number(Array { bytes, .. }), _) => {
            (bytes.len() as u64 == *size).then(|| Argument::Value(bytes.clone()))
        }
        (Kind::Bytes { size }, _, Some(Array { bytes, .. })) => {
            (bytes.len() as u64 == *size).then_some(Argument::Value(bytes))
        }
        _ => None,
    }
}

fn example(parameter: &Parameter) -> String {
    match &parameter.kind {
        Kind::Number { scalar, lanes } => {
            format!(" --arg {scalar}:{}", vec!["1"; *lanes as usize].join(","))
        }
        Kind::Pointer { space: Space::Local, .. } => " --arg local:1024".into(),
        Kind::Pointer { element: Some(element), .. } => format!(" --arg '{element}[4096]'"),
        Kind::Bytes { size: 4 } => " --arg u32:1".into(),
        Kind::Bytes { size } => format!(" --arg 'u8[{size}]'"),
        _ => " --arg 'f32[4096]'".into(),
    }
}
