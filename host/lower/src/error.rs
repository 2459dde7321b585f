//! Why a module cannot be lowered.

use std::path::PathBuf;

use spirv::Op;

pub(crate) type Result<T> = std::result::Result<T, Error>;

const ELSEWHERE: &str = "run it on an OpenCL runtime that loads SPIR-V, or choose another kernel";

/// Why a module cannot be lowered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module cannot be read.
    #[error(transparent)]
    Spirv(#[from] bbprof_spirv_rw::Error),
    /// The module uses something that has no translation.
    #[error("bbprof cannot lower {what} to PTX\n{}help: {help}", found(place))]
    Unsupported {
        /// Its name.
        what: String,
        /// The instruction and its function, if it is in one.
        place: Option<String>,
        /// What to do.
        help: &'static str,
    },
    /// The module breaks a rule of SPIR-V.
    #[error(
        "the module is malformed: {what}\n{}help: `spirv-val` tells more; compile it again",
        found(place)
    )]
    Malformed {
        /// What is wrong.
        what: &'static str,
        /// The instruction and its function, if it is in one.
        place: Option<String>,
    },
    /// The module has no kernel at all.
    #[error(
        "the module has no kernel: it is a library\n\
         help: link it with a module that has one, with `spirv-link`"
    )]
    NoKernel,
    /// The module has no kernel of the wanted name.
    #[error("there is no kernel {0:?}\nhelp: `bbprof inspect` lists the kernels")]
    NoSuchKernel(String),
    /// A value was given that fits no specialisation constant.
    #[error(
        "the module has no specialisation constant {id} of {bytes} bytes\n\
         help: `spirv-dis` shows each SpecId and its type; a boolean takes one byte"
    )]
    Specialisation {
        /// The `SpecId`.
        id: u32,
        /// The size of the value.
        bytes: usize,
    },
    /// The architecture is too old.
    #[error("sm_{0} cannot keep OpenCL's memory model\nhelp: use sm_70 or newer")]
    Architecture(u32),
    /// A function of `OpenCL.std` needs libclc, which was not found.
    #[error(
        "`{function}` comes from libclc, which is not installed\n\
         help: install a libclc that has spirv64-mesa3d-.spv, such as Debian's libclc-15, or name \
         that file in BBPROF_LIBCLC"
    )]
    NoLibrary {
        /// The function.
        function: String,
    },
    /// What was taken for libclc is of no use.
    #[error(
        "{} is not libclc: {why}\nhelp: name libclc's spirv64-mesa3d-.spv in BBPROF_LIBCLC",
        path.display()
    )]
    Library {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
}

fn found(place: &Option<String>) -> String {
    place.as_ref().map_or(String::new(), |place| format!("found: {place}\n"))
}

impl Error {
    /// Says where the fault is, unless that is known already.
    pub(crate) fn at(mut self, describe: impl FnOnce() -> String) -> Self {
        if let Self::Unsupported { place, .. } | Self::Malformed { place, .. } = &mut self {
            place.get_or_insert_with(describe);
        }
        self
    }
}

pub(crate) fn unsupported(what: impl Into<String>) -> Error {
    refused(what, ELSEWHERE)
}

pub(crate) fn refused(what: impl Into<String>, help: &'static str) -> Error {
    Error::Unsupported { what: what.into(), place: None, help }
}

pub(crate) fn malformed(what: &'static str) -> Error {
    Error::Malformed { what, place: None }
}

pub(crate) fn mistyped() -> Error {
    malformed("an operand is missing or has the wrong type")
}

/// Says that `op` has no translation, and which feature it is of.
pub(crate) fn refusal(op: Op) -> Error {
    let name = format!("Op{op:?}");
    let features = [
        ("Image", "images"),
        ("Sampler", "images"),
        ("Pipe", "pipes"),
        ("ReserveId", "pipes"),
        ("Event", "device-side events"),
        ("EnqueueMarker", "device-side events"),
        ("NonUniform", "non-uniform subgroup functions"),
    ];
    match features.iter().find(|(part, _)| name.contains(part)) {
        Some((_, feature)) => unsupported(format!("{feature} ({name})")),
        None => unsupported(name),
    }
}
