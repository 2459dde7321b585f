//! One C file becomes the host's C, and bitcode for the device.

use std::path::Path;
use std::process::Command;

use super::parts::Part;
use super::tools::Work;
use crate::arguments::Invocation;
use crate::error::{Error, Result};
use crate::host::{Translation, translate, without_choices};
use crate::source::{Source, Standard};
use crate::syntax::Unit;

impl Work<'_> {
    /// clang, for the user's own text.
    pub(super) fn preprocessor(&self, invocation: &Invocation) -> Command {
        let mut command = self.clang();
        let macros =
            [(Standard::OpenAcc, "-D_OPENACC=201811"), (Standard::OpenMp, "-D_OPENMP=202011")];
        command.args(
            macros
                .iter()
                .filter(|(own, _)| !invocation.unwanted.contains(own))
                .map(|(_, definition)| definition),
        );
        command
            .args(&invocation.for_host)
            .args(&invocation.for_preprocessor)
            .arg("-isystem")
            .arg(self.folder)
            .args(["-x", "c"]);
        command.args([
            "-Wno-unknown-pragmas",
            "-Wno-source-uses-openmp",
            "-Wno-source-uses-openacc",
        ]);
        command
    }

    /// `object` is what a rule for make is about.
    pub(super) fn translate(
        &mut self,
        invocation: &Invocation,
        file: &Path,
        object: &Path,
    ) -> Result<Translation> {
        let mut command = self.preprocessor(invocation);
        let rule = invocation.rule_of(object);
        command.args(rule.iter().flat_map(|(_, options)| options));
        // Only with these extensions does clang expand the macros in every pragma.
        let text = self.run(command.args(["-E", "-fms-extensions", "-w"]).arg(file))?;
        rule.iter().try_for_each(|(file, _)| self.mend_rule(file))?;
        // The user's own text gives the best messages.
        self.run(
            command_without_rules(self.preprocessor(invocation), invocation.has("-M"))
                .arg("-fsyntax-only")
                .arg(file),
        )?;
        let source = Source::new(&text);
        let unwanted =
            source.pragmas.iter().filter(|own| invocation.unwanted.contains(&own.standard));
        let mut text =
            source.edited(source.all(), unwanted.map(|own| (own.span, String::new())).collect());
        loop {
            let source = Source::new(text.as_bytes());
            if source.pragmas.is_empty() {
                return Ok(Translation {
                    host: source.text,
                    device: None,
                    remarks: Default::default(),
                });
            }
            let path = self.write("tree.i", &source.text)?;
            let json = self.run(
                self.clang()
                    .args(&invocation.for_host)
                    .args(["-w", "-fsyntax-only", "-Xclang", "-ast-dump=json"])
                    .arg(path),
            )?;
            let unit = Unit::new(source, &json)?;
            match without_choices(&unit, invocation.preferred, self.say)? {
                Some(next) => text = next,
                None => {
                    let mut done = translate(&unit)?;
                    let notes = done.remarks.notes.drain(..).filter(|_| invocation.explains);
                    let is_quiet = invocation.for_host.iter().any(|word| word == "-w");
                    done.remarks
                        .warnings
                        .drain(..)
                        .filter(|_| !is_quiet)
                        .chain(notes)
                        .for_each(&mut *self.say);
                    return Ok(done);
                }
            }
        }
    }

    pub(super) fn device_part(
        &mut self,
        invocation: &Invocation,
        translation: &mut Translation,
    ) -> Result<Option<Part>> {
        let Some((text, mut manifest)) = translation.device.take() else { return Ok(None) };
        manifest.is_optimised = invocation.optimises_kernels();
        let (path, mut command) = (self.write("device.i", text)?, self.clang());
        // As a device of SYCL, clang takes real C, and makes its pointers generic.
        command.args([
            "-target",
            "spir64",
            "-Xclang",
            "-fsycl-is-device",
            "-fno-builtin",
            "-fcx-limited-range",
            "-w",
        ]);
        command.args([
            "-O2",
            "-Xclang",
            "-disable-llvm-passes",
            "-Xclang",
            "-disable-lifetime-markers",
            "-gline-tables-only",
        ]);
        let bitcode = self.run(
            command.args(&invocation.for_device).args(["-c", "-emit-llvm", "-o", "-"]).arg(path),
        );
        let bitcode = bitcode.map_err(|error| Error::Tool(format!("a region does not compile for the device: {error}\nhelp: `--emit c` shows its translation")))?;
        Ok(Some(Part { manifest, bitcode }))
    }

    pub(super) fn compile(
        &mut self,
        invocation: &Invocation,
        file: &Path,
        object: &Path,
    ) -> Result<()> {
        let mut translation = self.translate(invocation, file, object)?;
        let part = self
            .device_part(invocation, &mut translation)?
            .map_or(Ok(String::new()), |part| part.definition())?;
        let path = self.write("host.i", translation.host + &part)?;
        let mut command = self.clang();
        command.args(&invocation.for_host).args([
            "-w",
            "-fopenmp=libomp",
            "-fopenmp-version=51",
            // The lines that it would quote are not the user's.
            "-fno-caret-diagnostics",
            "-c",
            "-o",
        ]);
        self.run(command.arg(object).arg(path)).map(drop)
    }
}

/// Keeps `command` from writing a second rule for make.
fn command_without_rules(mut command: Command, has_rules: bool) -> Command {
    command.args(has_rules.then_some(["-MF", "/dev/null"]).into_iter().flatten());
    command
}
