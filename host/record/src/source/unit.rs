//! One translation unit, with all that decides how clang must read it.

use std::fs;
use std::path::Path;
use std::process::Command;

use bbprof_pipeline::Key;
use bbprof_protocol::{OpenClDevice, Source};

use super::dialect::Dialect;
use super::error::Error;
use super::macros::{self, Answers, Questions};
use super::options::Options;
use super::toolchain::Tool;

/// The folder that headers from memory seem to be in.
pub(super) const HEADERS: &str = "headers";

pub(super) struct Unit<'a> {
    pub(super) source: &'a Source,
    pub(super) device: &'a OpenClDevice,
    /// The application's, and then those that the driver adds.
    pub(super) options: Options,
    pub(super) questions: Questions,
    /// Empty until they have been looked up.
    pub(super) answers: Answers,
}

impl<'a> Unit<'a> {
    pub(super) fn new(source: &'a Source, device: &'a OpenClDevice) -> Self {
        let options = Options::parse(&all_options(source), Dialect::of(device));
        let text = source.expanded.as_ref().unwrap_or(&source.text);
        let questions = Questions::of(text, &options.macros);
        Self { source, device, options, questions, answers: Answers::default() }
    }

    /// As in "CL3.0" or "CLC++2021".
    pub(super) fn standard(&self) -> String {
        self.options.standard().map_or_else(|| self.answers.standard(), Into::into)
    }

    /// Whether a launch must be refused if it leaves a smaller last group.
    pub(super) fn needs_even_groups(&self) -> bool {
        self.standard().starts_with("CL1") || self.options.has("-cl-uniform-work-group-size")
    }

    /// clang, with the driver's language, features and macros. Its prelude goes into `work`.
    /// With `is_partial`, the unit's headers have yet to be read.
    pub(super) fn clang(
        &self,
        clang: &Tool,
        work: &Path,
        is_partial: bool,
    ) -> Result<Command, Error> {
        let prelude = work.join("prelude.h");
        let Self { answers, questions, options, device, .. } = self;
        fs::write(&prelude, macros::prelude(answers, questions, &options.macros, is_partial))?;
        let mut command = clang.command();
        command.args(["-x", "cl", "-w", "-target", target(device)]).args(for_device(device));
        command.arg(format!("-cl-std={}", self.standard())).args(options.for_clang());
        command.args(["-Xclang", "-include", "-Xclang"]).arg(prelude);
        Ok(command)
    }

    /// `error`, put down to the macros that may have caused it.
    pub(super) fn explain(&self, error: Error) -> Error {
        let Error::Failed(cause) = error else { return error };
        if let Some(test) = macros::failed_operator(&cause.gist) {
            return Error::Operator(test.into());
        }
        match macros::vendors_names(&self.answers, &self.questions).join(", ") {
            names if names.is_empty() || cause.status.code().is_none() => cause.into(),
            names => Error::Branch { names, cause },
        }
    }
}

/// The options that the driver built `source` with.
pub(super) fn all_options(source: &Source) -> String {
    match &*source.extra_options {
        "" => source.options.clone(),
        extra => format!("{} {extra}", source.options).trim_start().into(),
    }
}

pub(super) fn target(device: &OpenClDevice) -> &'static str {
    if device.address_bits == 32 { "spir" } else { "spir64" }
}

/// What makes clang offer the extensions and features that the device's compiler does.
fn for_device(device: &OpenClDevice) -> Vec<String> {
    let names = device.extensions.split_whitespace().chain(device.features.split_whitespace());
    let enabled: String = names.map(|name| format!(",+{name}")).collect();
    let mut flags = vec!["-Xclang".into(), format!("-cl-ext=-all{enabled}")];
    // clang defines the macros of only those extensions that it knows.
    flags.extend(device.extensions.split_whitespace().map(|name| format!("-D{name}=1")));
    flags
}

/// A name for text that has none. Reports join lines by file name, so it follows the content.
pub(super) fn name_of(text: &[u8]) -> String {
    format!("program-{:.8}.cl", Key::of(&[text]).to_string())
}

/// Whether `path` is such a name.
pub(crate) fn is_unnamed(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let hash = name.strip_prefix("program-").and_then(|rest| rest.get(..8));
    hash.is_some_and(|hash| hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

pub(super) fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
