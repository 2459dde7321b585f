//! The PTX module: its kernels, and the functions and variables that they turn out to need.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write;
use std::rc::Rc;

use bbprof_spirv_rw::Id;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::library::Library;
use crate::source::{Origin, Source};
use crate::value::{SymbolId, Value};
use crate::{Host, Options};

/// The room that CUDA has for the parameters of a kernel.
pub(crate) const MOST_PARAMETER_BYTES: u64 = 4096;

/// What a PTX function is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Kernel,
    /// A kernel that the device enqueues, with this many bytes of captured variables.
    Block(u64),
    /// A function that is not inlined. Under a block it takes the launch's range too.
    Function {
        is_enqueued: bool,
    },
    /// A function of libclc. What it would store through a pointer, it returns.
    Library,
}

impl Role {
    pub(crate) fn ending(self) -> String {
        match self {
            Self::Block(bytes) => format!("$block{bytes}"),
            Self::Function { is_enqueued: true } => "$enqueued".into(),
            _ => String::new(),
        }
    }
}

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

/// A name for `id` that nothing else has. No kernel's starts with `$`.
pub(crate) fn private_name(source: &Source, id: Id, ending: &str) -> String {
    let spelling = source.name(id).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let origin = if source.origin == Origin::Library { "$clc" } else { "" };
    format!("{origin}${spelling:.200}${}{ending}", id.0)
}

impl<'m> Unit<'m> {
    pub(crate) fn new(options: &'m Options, library: Library<'m>) -> Self {
        Self {
            options,
            library,
            constants: FxHashMap::default(),
            texts: FxHashMap::default(),
            support: BTreeSet::new(),
            variables: String::new(),
            files: Vec::new(),
            enqueues: false,
            symbols: Vec::new(),
            wanted: VecDeque::new(),
            names: FxHashSet::default(),
        }
    }

    /// Takes the next function that has yet to be written.
    pub(crate) fn next_wanted(&mut self) -> Option<Wanted<'m>> {
        self.wanted.pop_front()
    }

    pub(crate) fn want(&mut self, wanted: Wanted<'m>) {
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

    pub(crate) fn head(&self) -> String {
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
