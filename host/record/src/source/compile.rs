//! Compiles OpenCL C to SPIR-V: clang's front end, changes to its IR, clang's optimiser, llvm-spirv.

use std::fs;
use std::path::Path;

use bbprof_protocol::OpenClDevice;

use super::dialect::Dialect;
use super::error::{Error, ToolFailure};
use super::lines::with_parts_named;
use super::toolchain::Tool;
use super::unit::{Unit, name_of, target};
use super::{ir_edits, spirv_edits};

/// One way to compile. The translator fails on some optimised code, and on some line tables.
#[derive(Clone, Copy)]
struct Attempt {
    optimises: bool,
    has_lines: bool,
}

impl Attempt {
    /// The best one that may succeed where this one ended in `failure`.
    fn after(self, failure: &ToolFailure) -> Option<Self> {
        // Line tables are not to blame for what the translator refuses by name.
        if self.has_lines && !is_refusal(failure) {
            return Some(Self { has_lines: false, ..self });
        }
        self.optimises.then_some(Self { optimises: false, has_lines: true })
    }

    /// What a profile says of it, if an earlier attempt has failed.
    fn loss(self) -> &'static str {
        match (self.optimises, self.has_lines) {
            (true, _) => "without line tables",
            (false, true) => "at -O0",
            (false, false) => "at -O0 and without line tables",
        }
    }
}

/// How the translator's messages start when the code is at fault, as it will be the next time.
const REFUSALS: [&str; 4] = ["Invalid", "Requires", "Unimplemented", "Unsupported"];

pub(super) struct Compiled {
    pub(super) code: Vec<u8>,
    /// As in "clang 19.1.7".
    pub(super) compiler: String,
    pub(super) is_optimised: bool,
    /// What was given up, and why.
    pub(super) note: Option<String>,
    /// Whether another try would give the same. A tool that was killed may do better then.
    pub(super) is_repeatable: bool,
}

pub(super) struct Compilation<'a> {
    pub(super) units: &'a [Unit<'a>],
    pub(super) device: &'a OpenClDevice,
    pub(super) clang: &'a Tool,
    pub(super) translator: &'a Tool,
    pub(super) work: &'a Path,
}

impl Compilation<'_> {
    pub(super) fn run(&self) -> Result<Compiled, Error> {
        let may_optimise = self.units.iter().any(|unit| !unit.options.has("-cl-opt-disable"));
        let mut failures: Vec<ToolFailure> = Vec::new();
        let mut attempt = Attempt { optimises: may_optimise, has_lines: true };
        loop {
            let ir = self.front_end(attempt)?;
            match self.back_end(&ir, attempt) {
                Ok(code) => {
                    let note = |why| format!("compiled {}, since {why}", attempt.loss());
                    return Ok(Compiled {
                        code: spirv_edits::without_undefined_values(&code)?,
                        compiler: compiler_of(&ir),
                        is_optimised: attempt.optimises,
                        note: failures.first().map(note),
                        is_repeatable: failures.iter().all(is_refusal),
                    });
                }
                Err(Error::Failed(failure)) => {
                    let Some(next) = attempt.after(&failure) else {
                        let explain = |error, unit: &Unit| unit.explain(error);
                        return Err(self.units.iter().fold(failure.into(), explain));
                    };
                    attempt = next;
                    failures.push(failure);
                }
                Err(other) => return Err(other),
            }
        }
    }

    /// LLVM's IR as text, not yet optimised. Each unit has its own options, and takes in those
    /// before it, so that calls between them inline.
    fn front_end(&self, attempt: Attempt) -> Result<String, Error> {
        for (at, unit) in self.units.iter().enumerate() {
            let (source, name) = (unit.source, name_of(&unit.source.text));
            let text = source.expanded.clone().unwrap_or_else(|| with_parts_named(&source.text));
            fs::write(self.work.join(&name), text)?;
            let mut command = unit.clang(self.clang, self.work, false)?;
            command.current_dir(self.work).args(["-emit-llvm", "-fno-builtin"]);
            // Past a lifetime marker, a variable would be undefined again.
            command.args([
                "-Xclang",
                "-disable-llvm-passes",
                "-Xclang",
                "-disable-lifetime-markers",
            ]);
            let optimises = attempt.optimises && !unit.options.has("-cl-opt-disable");
            command.arg(if optimises { "-O2" } else { "-O0" });
            // With C99's rules, an `inline` function that is not inlined has no body.
            command.args((!unit.standard().contains("++")).then_some("-fgnu89-inline"));
            command.args(unit.options.inexact().map(|_| "-ffp-contract=fast"));
            command.args(attempt.has_lines.then_some("-gline-tables-only"));
            command.arg("-fdebug-compilation-dir=");
            command.arg(format!("-fdebug-prefix-map={}=", self.work.display()));
            if at > 0 {
                command.args(["-Xclang", "-mlink-bitcode-file", "-Xclang", "all.bc"]);
            }
            let is_last = at + 1 == self.units.len();
            command.args(if is_last { ["-S", "-o", "all.ll"] } else { ["-c", "-o", "all.bc"] });
            self.clang.run(command.arg(name)).map_err(|error| unit.explain(error))?;
        }
        Ok(fs::read_to_string(self.work.join("all.ll"))?)
    }

    fn back_end(&self, ir: &str, attempt: Attempt) -> Result<Vec<u8>, Error> {
        let fuses = self.units.iter().any(|unit| unit.answers.fuses);
        fs::write(self.work.join("all.ll"), ir_edits::adjusted(ir, fuses))?;

        let mut command = self.clang.command();
        command.current_dir(self.work).args(["-w", "-target", target(self.device)]);
        command.args(["-c", "-emit-llvm", if attempt.optimises { "-O2" } else { "-O0" }]);
        // SPIR-V has neither vector reductions nor the 33 bits of a sum in closed form. Drivers
        // vectorise by themselves.
        command.args(["-fno-vectorize", "-fno-slp-vectorize", "-mllvm", "-replexitval=never"]);
        // PoCL forms its loops over work-items first, and has met few unrolled barriers.
        command.args((Dialect::of(self.device) == Dialect::Pocl).then_some("-fno-unroll-loops"));
        self.clang.run(command.args(["all.ll", "-o", "all.bc"]))?;

        let mut command = self.translator.command();
        command.current_dir(self.work).args(for_translator(self.device));
        self.translator.run(command.args(["all.bc", "-o", "all.spv"]))?;
        let code = fs::read(self.work.join("all.spv"))?;
        // Intel's runtime may fuse `mad` in source, but never does in SPIR-V.
        let fuses_mad = self.units.iter().any(|unit| unit.answers.fuses_mad)
            && Dialect::of(self.device) == Dialect::Intel;
        Ok(if fuses_mad { spirv_edits::with_fused_mad(&code)? } else { code })
    }
}

fn is_refusal(failure: &ToolFailure) -> bool {
    failure.status.code().is_some() && REFUSALS.iter().any(|start| failure.gist.starts_with(start))
}

fn compiler_of(ir: &str) -> String {
    let rest = ir.rsplit_once("clang version ").map_or("", |(_, rest)| rest);
    format!("clang {}", rest.split([' ', '"']).next().unwrap_or_default()).trim().into()
}

/// What makes llvm-spirv write a module that the device loads.
fn for_translator(device: &OpenClDevice) -> Vec<String> {
    let versions =
        device.il_versions.split_whitespace().filter_map(|il| il.strip_prefix("SPIR-V_"));
    // Older translators know no later version.
    let newest = versions.max().unwrap_or("1.0").min("1.4");
    let mut flags = vec![format!("--spirv-max-version={newest}")];
    // What is left of `llvm.fmuladd` must round twice, and `mad` need not.
    flags.push("--spirv-replace-fmuladd-with-ocl-mad=false".into());
    if device.extensions.split_whitespace().any(|name| name == "cl_intel_subgroups") {
        flags.push("--spirv-ext=+SPV_INTEL_subgroups".into());
    }
    flags
}
