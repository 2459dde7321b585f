//! `bbprof cc`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use bbprof_cc::{Invocation, Tools, build};

use crate::files::Output;
use crate::terminal;

/// Compiles C with OpenACC and OpenMP directives to a program with SPIR-V kernels
#[derive(clap::Args)]
#[command(
    override_usage = "bbprof cc [OPTIONS] FILE... [--run [-- ARGUMENT...]]",
    after_help = "\
It takes the options of cc, such as -c, -o, -I, -D, -O2, -g and -l, and these:
  --emit spirv|llvm|c        Write that piece in place of a program
  --run                      Run the program at once
  --explain                  Say how each region is mapped, and what is copied
  -fopenacc, -fopenmp        Choose where a statement has directives of both kinds
  -fno-openacc, -fno-openmp  Leave out all directives of that kind

It needs clang and llvm-spirv of LLVM 19. The program needs only an OpenCL driver.

Examples:
  bbprof cc -O2 jacobi.c -lm -o jacobi
  bbprof cc jacobi.c --explain --run -- 1024
  make CC='bbprof cc'"
)]
pub(crate) struct Cc {
    /// C files, objects, libraries and options
    #[arg(
        value_name = "FILE",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<OsString>,
}

impl Cc {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let invocation = Invocation::parse(&self.words)?;
        let [clang, translator, _] = bbprof_record::tools_found().map(|(name, path)| {
            path.with_context(|| format!("{name} is not on PATH\nhelp: install clang and llvm-spirv of LLVM 19, or name clang in BBPROF_CLANG"))
        });
        let built =
            build(&invocation, &Tools::new(clang?, translator?), &mut |text| terminal::say(&text))?;
        if let Some((bytes, path)) = &built.piece {
            Output::new(path.as_deref().unwrap_or(Path::new("-")), &[])?.write(bytes)?;
        }
        let Some((program, arguments)) = built.program.as_ref().zip(invocation.run) else {
            return Ok(ExitCode::SUCCESS);
        };
        let status = Command::new(Path::new(".").join(program)).args(arguments).status();
        let status = status.with_context(|| format!("cannot run {}", program.display()))?;
        Ok(ExitCode::from(
            status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8,
        ))
    }
}
