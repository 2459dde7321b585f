//! The options and files of `bbprof launch`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use bbprof_counters::Placement;
use bbprof_record::{FoundKernel, LaunchError, LaunchOptions};
use bbprof_runtime::Specialisation;

use super::npy;
use super::spec::{self, Spec};
use crate::detail::Details;
use crate::files::{self, DEFAULT_PROFILE, Output};
use crate::{progress, terminal};

/// Runs one kernel of a module with counters, and writes its profile
#[derive(clap::Args)]
#[command(after_help = "\
An argument SPEC is one of:
  u32:7  f32:0.5  f32:1,2,3,4   a number or a vector (u8 to u64, i8 to i64, f16, f32, f64)
  u32[4096]  f32[64x64]         a buffer of zeros
  f32[4096]:random              a filled buffer: random (seeded), iota, or a value
  @data.npy                     a buffer from a NumPy file
  local:1024                    bytes of local memory
  null                          a null pointer

Examples:
  bbprof launch saxpy.spv --global 4096 --arg f32:2 --arg 'f32[4096]:iota' --arg 'f32[4096]'
  bbprof launch blur.spv --global 1024x1024 --local 16x16 --arg @in.npy --arg 'f32[1024x1024]' \\
      --save 1=out.npy
  bbprof launch ./app --kernel scale --global 4096 --arg 'f32[4096]' --detail memory")]
pub(crate) struct Launch {
    /// A module, an executable or library that holds it, or - for standard input
    file: PathBuf,
    /// The kernel to run, if there are several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Work-items (threads) in the whole launch
    #[arg(long, value_name = "X[,Y,Z]", value_parser = extent)]
    global: Extent,
    /// Work-items in a group [default: what the kernel requires, or the driver's choice]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = extent)]
    local: Option<Extent>,
    /// The global id of the first work-item [default: 0]
    #[arg(long, value_name = "X[,Y,Z]", value_delimiter = ',')]
    offset: Vec<usize>,
    /// The next argument of the kernel
    #[arg(long = "arg", value_name = "SPEC", num_args = 1..)]
    arguments: Vec<Spec>,
    /// The value of a specialisation constant, as in 3=u32:7
    #[arg(long = "spec-constant", value_name = "ID=SPEC", value_parser = specialisation)]
    constants: Vec<Specialisation>,
    /// `tuned`, or `every-block` for a plain atomic add in each block; the counts are the same
    #[arg(long, default_value_t, value_parser = crate::detail::placement())]
    placement: Placement,
    #[command(flatten)]
    details: Details,
    /// Dynamic shared memory for each block (CUDA)
    #[arg(long, value_name = "BYTES")]
    shared: Option<usize>,
    /// Launch all blocks at once, for a kernel that synchronises its grid (CUDA)
    #[arg(long)]
    cooperative: bool,
    /// Run the original, without counters, for its time and results
    #[arg(long, conflicts_with_all = ["placement", "detail", "warp_size"])]
    time_only: bool,
    /// Also run the original, for its time and a roofline; --detail memory does too, unless it prints
    #[arg(long, conflicts_with = "time_only")]
    time_pass: bool,
    /// First compare both placements with the original; if they differ, run the original (OpenCL)
    #[arg(long, conflicts_with = "time_only")]
    verify: bool,
    /// A number or a part of a name from `bbprof devices` [default: the first that fits]
    #[arg(long, value_name = "D")]
    device: Option<String>,
    /// Save a buffer after the launch; arguments count from 0
    #[arg(long, value_name = "INDEX=FILE.npy", value_parser = save)]
    save: Vec<(usize, PathBuf)>,
    /// Where to write the profile
    #[arg(short, long, value_name = "PROFILE", default_value = DEFAULT_PROFILE)]
    output: PathBuf,
}

#[derive(Clone)]
struct Extent(Vec<usize>);

fn extent(text: &str) -> Result<Extent> {
    let sizes = spec::sizes(text)?;
    ensure!(sizes.len() <= 3, "a launch has at most three dimensions");
    Ok(Extent(sizes))
}

fn save(text: &str) -> Result<(usize, PathBuf)> {
    let (index, path) = text.split_once('=').context("expected INDEX=FILE.npy, as in 0=out.npy")?;
    Ok((index.parse().context("INDEX counts the arguments, from 0")?, path.into()))
}

pub(crate) fn specialisation(text: &str) -> Result<Specialisation> {
    let (id, value) = text.split_once('=').context("expected ID=SPEC, as in 3=u32:7")?;
    let Spec::Number(value) = value.parse()? else { bail!("expected a number, as in 3=u32:7") };
    Ok(Specialisation {
        id: id.parse().context("ID is the constant's SpecId")?,
        bytes: value.bytes,
    })
}

impl Launch {
    pub(crate) fn run(self) -> Result<ExitCode> {
        crate::supervise::in_child("the kernel or its driver", LaunchError::CHECK_SIZES, || {
            self.launch()
        })
    }

    fn launch(&self) -> Result<()> {
        let in_file = || self.file.display().to_string();
        let modules = files::open_modules(&self.file)?;
        let found = FoundKernel::among(modules, self.kernel.as_deref()).with_context(in_file)?;
        let kernel = found.signature().clone();
        progress::step("making the arguments");
        let made = (0..).zip(&self.arguments).map(|(seed, spec)| spec.value(seed));
        let (values, shapes): (Vec<_>, Vec<_>) = made.collect::<Result<_>>()?;
        let launch = bbprof_record::Launch::new(found, values, self.options()?)?;

        let files = self.arguments.iter().filter_map(Spec::file);
        let inputs: Vec<&Path> = files.chain([self.file.as_path()]).collect();
        let output = Output::new(&self.output, &inputs)?;
        let mut saves: Vec<(_, _, Output)> = Vec::new();
        for (index, path) in &self.save {
            let shape = shapes.get(*index).and_then(Option::as_ref);
            let shape = shape.filter(|_| launch.is_buffer(*index));
            let no_buffer = || format!("--save: argument {index} is no buffer\nfound: {kernel}");
            let saved = Output::new(path, &inputs)?;
            let collides = |other: &Output| other.collides_with(&saved);
            ensure!(
                !collides(&output) && !saves.iter().any(|(.., other)| collides(other)),
                "{} is named for two outputs\nhelp: choose another name",
                path.display()
            );
            saves.push((*index, shape.with_context(no_buffer)?, saved));
        }

        let mut launched = match launch.run(&terminal::OnTerminal) {
            Err(LaunchError::Load(error)) => return Err(error).with_context(in_file),
            Err(LaunchError::Trapped { error, profile }) => {
                output.write_profile(*profile)?;
                return Err(error.into());
            }
            launched => launched?,
        };
        let mut staged = Vec::new();
        for (index, shape, output) in saves {
            let bytes = launched.read_buffer(index)?;
            staged.push(output.stage(|out| npy::write(out, shape, &bytes))?);
        }
        staged.into_iter().try_for_each(files::Staged::commit)?;
        output.write_profile(launched.profile)
    }

    fn options(&self) -> Result<LaunchOptions> {
        let mut options = LaunchOptions::default();
        options.global.clone_from(&self.global.0);
        options.local = self.local.clone().map(|local| local.0);
        options.offset.clone_from(&self.offset);
        options.constants.clone_from(&self.constants);
        options.counters = self.details.options(self.placement)?;
        options.time_pass = self.time_pass;
        options.shared = self.shared;
        options.cooperative = self.cooperative;
        options.time_only = self.time_only;
        options.verify = self.verify;
        options.device.clone_from(&self.device);
        Ok(options)
    }
}
