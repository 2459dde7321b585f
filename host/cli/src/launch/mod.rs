//! `bbprof launch`.

mod choose;
mod npy;
mod signature;
mod spec;
mod supervise;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use bbprof_counters::{Ir, Kernel, Placement, Profile, Size, SkipCode, Skipped};
use bbprof_pipeline::{Options, Target};
use bbprof_runtime::{Argument, Counted, Grid, LaunchMode, Machine, Specialisation};

use choose::Choice;
use spec::Spec;

use crate::detail::Detail;
use crate::files::{self, DEFAULT_PROFILE, Output};
use crate::progress;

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
  bbprof launch ./app --kernel scale --global 4096 --arg 'f32[4096]' --detail warps")]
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
    /// How much to count
    #[arg(long, value_enum, default_value_t, conflicts_with = "time_only")]
    detail: Detail,
    /// Dynamic shared memory for each block (CUDA)
    #[arg(long, value_name = "BYTES")]
    shared: Option<usize>,
    /// Launch all blocks at once, for a kernel that synchronises its grid (CUDA)
    #[arg(long)]
    cooperative: bool,
    /// Run the original, without counters, for its time and results
    #[arg(long, conflicts_with = "placement")]
    time_only: bool,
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
        supervise::in_child(|| self.launch())
    }

    fn launch(&self) -> Result<()> {
        let in_file = || self.file.display().to_string();
        let choice = Choice::new(&self.file, self.kernel.as_deref())?;
        let kernel = &choice.kernel;
        let grid = self.grid(kernel)?;
        progress::step("making the arguments");
        let (mut arguments, shapes) = signature::arguments(kernel, &self.arguments)?;

        let files = self.arguments.iter().filter_map(Spec::file);
        let inputs: Vec<&Path> = files.chain([self.file.as_path()]).collect();
        let output = Output::new(&self.output, &inputs)?;
        let mut saves: Vec<(_, _, Output)> = Vec::new();
        for (index, path) in &self.save {
            let shape = shapes.get(*index).and_then(Option::as_ref);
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

        progress::step("opening the device");
        let machine = Machine::survey();
        let (device, module) = choice.place(&machine, self.device.as_deref())?;
        self.check_options(module.ir(), &device.target)?;
        arguments.extend(self.shared.map(Argument::Local));
        let mut session = device.open(&arguments)?;
        session.set_offset([0, 1, 2].map(|axis| self.offset.get(axis).copied().unwrap_or(0)));
        progress::step(format!("building for {device}"));
        let (handle, loadable) = if self.time_only {
            let original = module.original();
            (
                session.load(&original, &kernel.name, &self.constants).with_context(in_file)?,
                original,
            )
        } else {
            let mut options = Options::default();
            (options.placement, options.warps) = (self.placement, self.detail == Detail::Warps);
            let (target, constants) =
                (&less_local_memory(&device.target, &arguments), &self.constants);
            let counted = Counted { module, kernel: &kernel.name, options, target, constants };
            counted.load(&mut *session, &grid).with_context(in_file)?
        };
        progress::step(format!("running {}", kernel.name));
        let time = match self.cooperative {
            true => session.launch_as(&[handle], &grid, LaunchMode::Cooperative),
            false => session.launch(handle, &grid),
        };
        if let Err(bbprof_runtime::Error::Trapped { code }) = &time {
            let mut profile = Profile::default();
            profile.devices.push(device.to_string());
            profile.skipped.push(Skipped::with_code(
                &kernel.name,
                1,
                SkipCode::LaunchFailed,
                &format!("the launch trapped ({code})"),
            ));
            output.write_profile(profile)?;
        }
        let time = time?;

        let mut profile = Profile::default();
        match &loadable.map {
            Some(map) => {
                profile = map.decode(&session.read_counters(handle)?).map_err(overwritten)?
            }
            None => profile.skipped.push(Skipped::with_code(
                &kernel.name,
                1,
                SkipCode::TimeOnly,
                "run with --time-only",
            )),
        }
        ensure!(
            !profile.kernels.is_empty() || !profile.skipped.is_empty(),
            bbprof_record::no_counts(Some(loadable.ir))
        );
        profile.devices.push(device.to_string());
        record(&mut profile, &kernel.name, &grid, time.as_nanos() as u64);

        let mut staged = Vec::new();
        for (index, shape, output) in saves {
            let bytes = session.read_argument(index)?;
            staged.push(output.stage(|out| npy::write(out, shape, &bytes))?);
        }
        staged.into_iter().try_for_each(files::Staged::commit)?;
        output.write_profile(profile)
    }

    fn check_options(&self, ir: Ir, target: &Target) -> Result<()> {
        let is_cuda = matches!(target, Target::Cuda { .. });
        ensure!(
            is_cuda && ir == Ir::Ptx || self.shared.is_none(),
            "--shared is for CUDA kernels\nhelp: for OpenCL's, pass `--arg local:BYTES`"
        );
        ensure!(
            !is_cuda || ir == Ir::Spirv || self.offset.is_empty(),
            "--offset is for OpenCL kernels, and this is CUDA's\nhelp: leave it out"
        );
        ensure!(
            ir == Ir::Ptx || self.detail != Detail::Warps,
            "--detail warps is for PTX, and this is {ir}\nhelp: leave it out"
        );
        ensure!(
            ir == Ir::Spirv || self.constants.is_empty(),
            "--spec-constant is for SPIR-V, and this is {ir}\nhelp: leave it out"
        );
        Ok(())
    }

    fn grid(&self, kernel: &Kernel) -> Result<Grid> {
        ensure!(
            self.offset.len() <= self.global.0.len(),
            "--offset has more dimensions than --global\nhelp: give one number for each"
        );
        let required = kernel.required_group.map(|sizes| sizes.map(|size| size as usize).to_vec());
        let (mut global, mut local) =
            (self.global.0.clone(), self.local.clone().map(|local| local.0));
        if let (Some(local), Some(required)) = (&local, &required) {
            ensure!(
                padded(local) == padded(required),
                "{:?} requires groups of {required:?}\nhelp: leave --local out",
                kernel.name
            );
        }
        local = local.or(required);
        if let Some(local) = &mut local {
            let used =
                |sizes: &[usize]| sizes.iter().rposition(|&size| size > 1).map_or(1, |at| at + 1);
            global.resize(global.len().max(used(local)), 1);
            local.resize(global.len(), 1);
        }
        Ok(Grid { global, local })
    }
}

fn padded(sizes: &[usize]) -> [u64; 3] {
    [0, 1, 2].map(|dimension| sizes.get(dimension).map_or(1, |&size| size as u64))
}

/// `target`, without the local memory that `arguments` take.
fn less_local_memory(target: &Target, arguments: &[Argument]) -> Target {
    let mut target = target.clone();
    for argument in arguments {
        if let (Target::OpenCl(facts), Argument::Local(bytes)) = (&mut target, argument) {
            facts.local_bytes = facts.local_bytes.saturating_sub(*bytes as u64);
        }
    }
    target
}

/// Our own launch gives counters that fit the map, unless the kernel strays.
fn overwritten(_: bbprof_counters::DecodeError) -> anyhow::Error {
    anyhow::anyhow!(
        "the counters do not add up: the kernel wrote outside its buffers, or did something else \
         that is undefined\nhelp: {}",
        supervise::CHECK_SIZES
    )
}

/// Notes what the host saw of the launch of `name`.
fn record(profile: &mut Profile, name: &str, grid: &Grid, time_ns: u64) {
    let size = Size {
        global: padded(&grid.global),
        local: grid.local.as_deref().map(padded),
        launches: 1,
    };
    if let Some(kernel) = profile.kernels.iter_mut().find(|kernel| kernel.name == name) {
        (kernel.time_ns, kernel.sizes) = (Some(time_ns), vec![size]);
    }
    if let Some(kernel) = profile.skipped.iter_mut().find(|kernel| kernel.name == name) {
        (kernel.time_ns, kernel.sizes) = (Some(time_ns), vec![size]);
    }
    let mut launch = bbprof_counters::Launch::default();
    (launch.kernel, launch.duration_ns) = (name.into(), time_ns);
    (launch.global, launch.local) = (size.global, size.local);
    profile.timeline.push(launch);
}
