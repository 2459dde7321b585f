//! libclc, which has the functions of `OpenCL.std` that PTX lacks.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::rc::Rc;

use bbprof_spirv_rw::{Id, Module};
use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};

use crate::Error;
use crate::error::Result;
use crate::source::{Origin, Source};

const FILE: &str = "spirv64-mesa3d-.spv";
const FOLDERS: [&str; 5] = [
    "/usr/lib/clc",
    "/usr/lib64/clc",
    "/usr/share/clc",
    "/usr/local/lib/clc",
    "/usr/local/share/clc",
];

/// Functions through which libclc asks what the device can do. An NVIDIA GPU can do all of it.
pub(crate) const ABILITIES: [&str; 3] = [
    "__clc_fp32_subnormals_supported",
    "__clc_fp64_subnormals_supported",
    "__clc_runtime_has_hw_fma32",
];

/// libclc's SPIR-V: the file that `BBPROF_LIBCLC` names, or else the one that a package installed.
pub fn find_libclc() -> Option<PathBuf> {
    let named = std::env::var_os("BBPROF_LIBCLC").filter(|path| !path.is_empty());
    let mut installed = FOLDERS.iter().map(|folder| PathBuf::from(folder).join(FILE));
    named.map(PathBuf::from).or_else(|| installed.find(|path| path.is_file()))
}

/// libclc, which is read when it is first needed.
pub(crate) struct Library<'m> {
    path: Option<PathBuf>,
    storage: &'m OnceCell<Module>,
    source: Option<Rc<Source<'m>>>,
    exports: FxHashMap<String, Id>,
}

impl<'m> Library<'m> {
    pub(crate) fn new(path: Option<PathBuf>, storage: &'m OnceCell<Module>) -> Self {
        Self { path: path.or_else(find_libclc), storage, source: None, exports: Default::default() }
    }

    /// The function `name`, whose parameters have the C++ mangling `parameters`.
    pub(crate) fn find(&mut self, name: &str, parameters: &str) -> Result<(Rc<Source<'m>>, Id)> {
        let path = self.path.clone().ok_or_else(|| Error::NoLibrary { function: name.into() })?;
        let unfit = |why: String| Error::Library {
            path: path.clone(),
            why: why.lines().next().unwrap_or("").into(),
        };
        let source = match &self.source {
            Some(source) => source.clone(),
            None => {
                let bytes = std::fs::read(&path).map_err(|error| unfit(error.to_string()))?;
                self.load(&bytes).map_err(|error| unfit(error.to_string()))?
            }
        };
        let mangled = format!("_Z{}{name}{parameters}", name.len());
        let id = self.exports.get(&mangled).ok_or_else(|| unfit(format!("it has no {mangled}")))?;
        Ok((source, *id))
    }

    fn load(&mut self, bytes: &[u8]) -> Result<Rc<Source<'m>>> {
        let module = Module::parse(bytes)?;
        let source = Source::new(Origin::Library, self.storage.get_or_init(|| module), &[])?;
        let decorations = source.declarations().filter(|inst| inst.is(Op::Decorate));
        let linked =
            decorations.filter(|inst| inst.word(1) == Decoration::LinkageAttributes as u32);
        self.exports = linked.map(|inst| (inst.string(2).0, inst.id(0))).collect();
        Ok(self.source.insert(Rc::new(source)).clone())
    }
}
