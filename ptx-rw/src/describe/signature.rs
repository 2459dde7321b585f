//! Kernels as a host sees them.

use bbprof_counters::{FunctionId, Kernel, Parameter, ParameterKind, Scalar, Space};

use crate::edit::{Declaration, Routine, words};

pub(super) fn kernel(code: &str, function: FunctionId, routine: &Routine) -> Kernel {
    let name = &code[routine.name];
    let parameter = |declaration: Declaration| {
        // Compilers number the parameters after their kernel, which says nothing.
        let is_numbered =
            declaration.name.strip_prefix(name).is_some_and(|rest| rest.starts_with("_param_"));
        Parameter {
            name: (!is_numbered).then(|| declaration.name.into()),
            kind: kind(&declaration),
        }
    };
    let required_group = routine.directive(code, "reqntid").map(|sizes| {
        let mut sizes = words::names(sizes).filter_map(words::integer);
        [(); 3].map(|()| sizes.next().unwrap_or(1) as u32)
    });
    let parameters = Declaration::list(code, routine.parameters).map(parameter).collect();
    Kernel { name: name.into(), function, parameters, required_group }
}

fn kind(declaration: &Declaration) -> ParameterKind {
    let objects = [("texref", "texture"), ("surfref", "surface"), ("samplerref", "sampler")];
    if let Some((_, what)) = objects.into_iter().find(|(name, _)| declaration.has(name)) {
        return ParameterKind::Object { what: what.into() };
    }
    if declaration.has("ptr") {
        let spaces = [("shared", Space::Local), ("const", Space::Constant)];
        let named = spaces.into_iter().find(|(name, _)| declaration.has(name));
        let space = named.map_or(Space::Global, |(_, space)| space);
        return ParameterKind::Pointer { space, element: None };
    }
    let lanes = declaration.lanes() as u32;
    let scalar = match declaration.element().filter(|_| declaration.length.is_none()) {
        Some("u64" | "b64") if lanes == 1 => return ParameterKind::Word,
        // Newer compilers give every number an untyped parameter, so floats must fit these too.
        Some("b16" | "b32") | None => {
            return ParameterKind::Bytes { size: declaration.size().unwrap_or(0) };
        }
        Some("u8" | "b8") => Scalar::U8,
        Some("u16") => Scalar::U16,
        Some("u32") => Scalar::U32,
        Some("u64" | "b64") => Scalar::U64,
        Some("s8") => Scalar::I8,
        Some("s16") => Scalar::I16,
        Some("s32") => Scalar::I32,
        Some("s64") => Scalar::I64,
        Some("f16") => Scalar::F16,
        Some("f32") => Scalar::F32,
        Some("f64") => Scalar::F64,
        Some(_) => return ParameterKind::Bytes { size: declaration.size().unwrap_or(0) },
    };
    ParameterKind::Number { scalar, lanes }
}
