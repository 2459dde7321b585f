//! Chooses and names the kernels, and writes them with all that they use.

use std::cell::OnceCell;
use std::fmt::Write;
use std::rc::Rc;

use bbprof_spirv_rw::{Id, Inst, Module};
use spirv::{ExecutionMode, Op};

use crate::error::{Result, unsupported};
use crate::library::Library;
use crate::source::{Origin, Source};
use crate::types::Shape;
use crate::unit::{Role, Unit, Wanted};
use crate::value::Space;
use crate::{Error, Lowered, Options, RANGE_VARIABLE, entry};

/// Names that a kernel cannot have in PTX, and how those of ptxas's own functions start.
const RESERVED: [&str; 7] =
    ["_", "A7", "WARP_SZ", "function_name", "inlined_at", "vprintf", RANGE_VARIABLE];
const BUILT_IN: &str = "__cuda";

/// Translates the kernels of `module`, with all that they use.
pub fn lower(module: &Module, options: &Options) -> Result<Lowered> {
    if options.architecture < 70 {
        return Err(Error::Architecture(options.architecture));
    }
    let storage = OnceCell::new();
    let program = Rc::new(Source::new(Origin::Program, module, &options.constants)?);
    let mut unit = Unit::new(options, Library::new(options.libclc.clone(), &storage));
    for (id, name) in kernels(&program, options)? {
        unit.want(Wanted { source: program.clone(), id, role: Role::Kernel, name });
    }
    let (mut prototypes, mut functions) = (String::new(), String::new());
    while let Some(wanted) = unit.next_wanted() {
        let written = entry::write(&mut unit, &wanted)?;
        if wanted.role != Role::Kernel {
            _ = writeln!(prototypes, "{};", written.head);
        }
        _ = write!(functions, "\n{}\n{}{{\n{}}}\n", written.head, written.directives, written.body);
    }
    Ok(Lowered { ptx: unit.head() + &prototypes + &functions, enqueues: unit.enqueues })
}

/// The function and the PTX name of each kernel to lower.
fn kernels(program: &Source, options: &Options) -> Result<Vec<(Id, String)>> {
    let runs_by_itself = |inst: Inst| {
        let mode = ExecutionMode::from_u32(inst.word(1));
        inst.is(Op::ExecutionMode)
            && matches!(mode, Some(ExecutionMode::Initializer | ExecutionMode::Finalizer))
    };
    if program.declarations().any(runs_by_itself) {
        return Err(unsupported("a module's Initializer or Finalizer"));
    }
    let mut kernels = Vec::new();
    for entry in program.declarations().filter(|inst| inst.is(Op::EntryPoint)) {
        let (id, name) = (entry.id(1), entry.string(2).0);
        // A block that the device enqueues takes a generic pointer, which no host can pass.
        let is_block = program.function(id)?.parameters.iter().any(|parameter| {
            let shape = program.ty(parameter.id(0)).map(|ty| &ty.shape);
            matches!(shape, Ok(Shape::Pointer(Space::Generic, _)))
        });
        if !is_block && options.kernel.as_ref().is_none_or(|wanted| *wanted == name) {
            kernels.push((id, entry_name(&name)));
        }
    }
    match &options.kernel {
        _ if !kernels.is_empty() => Ok(kernels),
        Some(wanted) => Err(Error::NoSuchKernel(wanted.clone())),
        None => Err(Error::NoKernel),
    }
}

/// What `kernel` is called in PTX: the same, unless PTX forbids that name.
pub fn entry_name(kernel: &str) -> String {
    let starts_well = kernel.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let is_taken = RESERVED.contains(&kernel) || kernel.starts_with(BUILT_IN);
    let mut name = String::from(if starts_well && !is_taken { "" } else { "_$_" });
    for byte in kernel.bytes() {
        match byte.is_ascii_alphanumeric() || byte == b'_' {
            true => name.push(byte.into()),
            false => _ = write!(name, "${byte:02x}"),
        }
    }
    name
}
