//! The C that clang compiles for the device: the file without its functions' bodies, then routines and kernels.

mod atomic;
mod code;
mod kernel;
mod library;
mod parameters;
mod reduction;
mod routines;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub(crate) use kernel::{Axis, Binding, Kernel, Number, Work, device_address};
pub(crate) use library::is_pure;
pub(crate) use reduction::Reduction;

use crate::directive::VariableId;
use crate::error::{Place, Result};
use crate::source::{Edit, Span};
use crate::syntax::{Function, Unit};

/// What linking needs to know of one file's device code.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) kernels: Vec<Entry>,
    /// The routines that it has for other files, and those that it calls in them.
    pub(crate) defines: BTreeSet<String>,
    pub(crate) needs: BTreeMap<String, Place>,
    /// The variables that its routines use.
    pub(crate) globals: BTreeSet<String>,
    /// Functions in OpenCL C that it calls.
    pub(crate) helpers: String,
    pub(crate) is_optimised: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The function that is its body.
    pub(crate) symbol: String,
    /// What it is called, unless another is.
    pub(crate) name: String,
    pub(crate) place: Place,
    /// A letter for each parameter: `w` is a word, `g` a global pointer, and `l` local memory.
    pub(crate) signature: String,
}

pub(crate) struct Device<'a> {
    unit: &'a Unit,
    /// Tells this file's symbols from those of others.
    key: String,
    pub(crate) manifest: Manifest,
    /// The functions that are called on the device, each with a call.
    routines: BTreeMap<String, Span>,
    globals: BTreeSet<VariableId>,
    declarations: String,
    definitions: String,
}

impl<'a> Device<'a> {
    pub(crate) fn new(unit: &'a Unit, key: u64) -> Self {
        let (routines, globals, declarations, definitions) = Default::default();
        Self {
            unit,
            key: format!("{key:016x}"),
            manifest: Manifest::default(),
            routines,
            globals,
            declarations,
            definitions,
        }
    }

    fn global_key(&self, id: VariableId) -> String {
        let own = &self.unit[id];
        if own.is_static { format!("{}_{}", own.name, self.key) } else { own.name.clone() }
    }

    /// What makes a mere prototype of `function`. The device takes no declaration without one.
    fn prototype(&self, function: &Function) -> Option<Edit> {
        let (source, end) = (
            &self.unit.source,
            function.body.as_ref().map_or(function.span.end, |own| own.span.end),
        );
        let closing = if function.body.is_some() { ";" } else { "" };
        if !function.lacks_prototype {
            return function.body.as_ref().map(|body| (body.span, closing.into()));
        }
        let is_modern = |other: &Function| other.name == function.name && !other.lacks_prototype;
        let name = match self.unit.functions.iter().any(is_modern) {
            true => format!("__bbprof_earlier{}", function.span.start),
            false => source.text(function.name_span).into(),
        };
        Some((Span { end, ..function.name_span }, format!("{name}(void){closing}")))
    }

    /// The device's text if there is any code, and the host's that tells where its variables are.
    pub(crate) fn finish(mut self) -> Result<(Option<(String, Manifest)>, String)> {
        self.add_routines()?;
        let mut addresses = String::new();
        for &id in &self.globals {
            let (key, name) = (self.global_key(id), &self.unit[id].name);
            self.declarations += &format!("int __bbprof_slot_{key}(void);\n");
            addresses += &format!(
                "__attribute__((weak)) void *const __bbprof_global_{key} = (void *)&{name};\n"
            );
            self.manifest.globals.insert(key);
        }
        let source = &self.unit.source;
        let mut edits =
            Vec::from_iter(self.unit.functions.iter().filter_map(|own| self.prototype(own)));
        for &(span, _) in &self.unit.globals {
            for word in ["__thread", "_Thread_local"] {
                let found = source.text(span).find(word).map(|at| span.start + at);
                edits.extend(
                    found.map(|start| (Span { start, end: start + word.len() }, String::new())),
                );
            }
        }
        let parts = [
            include_str!("../../runtime/device.h"),
            &source.edited(source.all(), edits),
            &self.declarations,
            &self.definitions,
        ];
        let text = format!("# 1 \"bbprof-device.h\"\n{}", parts.concat());
        Ok(((!self.definitions.is_empty()).then_some((text, self.manifest)), addresses))
    }
}
