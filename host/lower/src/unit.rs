//! The PTX module: its kernels, and the functions and variables that they turn out to need.

use std::cell::OnceCell;
use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write;
use std::rc::Rc;

use bbprof_spirv_rw::{Id, Inst, Module};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{ExecutionMode, Op};

use crate::entry::{self, Role};
use crate::error::{Result, unsupported};
use crate::library::Library;
use crate::source::{Origin, Source};
use crate::types::Shape;
use crate::value::{Space, SymbolId, Value};
use crate::{Error, Host, Lowered, Options, RANGE_VARIABLE};

/// Names that a kernel cannot have in PTX, and how those of ptxas's own functions start.
const RESERVED: [&str; 7] =
    ["_", "A7", "WARP_SZ", "function_name", "inlined_at", "vprintf", RANGE_VARIABLE];
const BUILT_IN: &str = "__cuda";

/// A PTX function that has yet to be written.
pub(crate) struct Wanted<'m> {
    pub(crate) source: Rc<Source<'m>>,
    pub(crate) id: Id,
    pub(crate) role: Role,
    pub(crate) name: String,
}

pub(crate) struct Unit<'m> {
    pub(crate) options: &'m Options,
    pub(crate) library: Library<'m>,
    /// The values of the constants and the addresses of the variables that were used so far.
    pub(crate) constants: FxHashMap<(Origin, Id), Value>,
    /// The initial bytes of variables in constant memory, for `printf`.
    pub(crate) texts: FxHashMap<usize, Vec<u8>>,
    /// What the lowering itself declares.
    pub(crate) support: BTreeSet<String>,
    /// The declarations of variables, each after those that it points to.
    pub(crate) variables: String,
    pub(crate) files: Vec<String>,
    pub(crate) enqueues: bool,
    symbols: Vec<String>,
    wanted: VecDeque<Wanted<'m>>,
    names: FxHashSet<String>,
}

/// Translates the kernels of `module`, with all that they use.
pub fn lower(module: &Module, options: &Options) -> Result<Lowered> {
    if options.architecture < 70 {
        return Err(Error::Architecture(options.architecture));
    }
    let storage = OnceCell::new();
    let program = Rc::new(Source::new(Origin::Program, module, &options.constants)?);
    let mut unit = Unit {
        options,
        library: Library::new(options.libclc.clone(), &storage),
        constants: FxHashMap::default(),
        texts: FxHashMap::default(),
        support: BTreeSet::new(),
        variables: String::new(),
        files: Vec::new(),
        enqueues: false,
        symbols: Vec::new(),
        wanted: VecDeque::new(),
        names: FxHashSet::default(),
    };
    for (id, name) in kernels(&program, options)? {
        unit.want(Wanted { source: program.clone(), id, role: Role::Kernel, name });
    }
    let (mut prototypes, mut functions) = (String::new(), String::new());
    while let Some(wanted) = unit.wanted.pop_front() {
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

/// A name for `id` that nothing else has. No kernel's starts with `$`.
pub(crate) fn private_name(source: &Source, id: Id, ending: &str) -> String {
    let spelling = source.name(id).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let origin = if source.origin == Origin::Library { "$clc" } else { "" };
    format!("{origin}${spelling:.200}${}{ending}", id.0)
}

impl<'m> Unit<'m> {
    fn want(&mut self, wanted: Wanted<'m>) {
        if self.names.insert(wanted.name.clone()) {
            self.wanted.push_back(wanted);
        }
    }

    /// The name of the PTX function that runs `id` in `role`, which will be written later.
    pub(crate) fn function(&mut self, source: &Rc<Source<'m>>, id: Id, role: Role) -> String {
        let name = private_name(source, id, &role.ending());
        self.want(Wanted { source: source.clone(), id, role, name: name.clone() });
        name
    }

    pub(crate) fn symbol(&mut self, name: String) -> SymbolId {
        self.symbols.push(name);
        SymbolId(self.symbols.len() - 1)
    }

    pub(crate) fn symbol_name(&self, id: SymbolId) -> &str {
        &self.symbols[id.0]
    }

    /// Whether the GPU reduces over a warp in one instruction.
    pub(crate) fn has_redux(&self) -> bool {
        self.options.architecture >= 80
    }

    fn head(&self) -> String {
        let target = if self.has_redux() { 80 } else { 70 };
        let mode = if self.options.host == Host::OpenCl { ", texmode_independent" } else { "" };
        let mut text = format!(
            "// Lowered from SPIR-V by bbprof.\n.version 7.0\n.target sm_{target}{mode}\n.address_size 64\n\n"
        );
        for (number, path) in (1..).zip(&self.files) {
            // A string has ASCII only, and no way to hold a quotation mark but in octal.
            let spell = |byte: u8| match byte {
                b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
                _ => format!("\\{byte:03o}"),
            };
            _ = writeln!(text, ".file {number} \"{}\"", String::from_iter(path.bytes().map(spell)));
        }
        self.support.iter().for_each(|declaration| _ = writeln!(text, "{declaration};"));
        text + &self.variables
    }
}
