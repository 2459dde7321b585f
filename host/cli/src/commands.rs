//! The subcommands of `bbprof`.

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::{
    advise, annotate, cc, completions, decode, devices, diff, extract, inspect, launch, lower,
    merge, report, run, supervise, terminal,
};

/// Tells exactly what a compiled GPU kernel executed: every block, branch and instruction.
#[derive(Parser)]
#[command(
    name = "bbprof",
    version,
    propagate_version = true,
    after_help = "\
Examples:
  bbprof run -- ./app
  bbprof launch saxpy.spv --global 4096 --arg f32:2 --arg 'f32[4096]:iota' --arg 'f32[4096]'
  bbprof report bbprof.json --format json"
)]
pub(crate) enum Command {
    Run(run::Run),
    Launch(launch::Launch),
    Decode(decode::Decode),
    Report(report::Report),
    Annotate(annotate::Annotate),
    Diff(diff::Diff),
    Merge(merge::Merge),
    Inspect(inspect::Inspect),
    Extract(extract::Extract),
    Lower(lower::Lower),
    Cc(cc::Cc),
    Advise(advise::Advise),
    Devices(devices::Devices),
    Completions(completions::Completions),
}

/// Runs `bbprof`.
pub fn main() -> ExitCode {
    let done = |()| ExitCode::SUCCESS;
    terminal::conclude(match Command::parse() {
        Command::Run(command) => command.run(),
        Command::Launch(command) => command.run(),
        Command::Decode(command) => command.run().map(done),
        Command::Report(command) => command.run().map(done),
        Command::Annotate(command) => command.run().map(done),
        Command::Diff(command) => command.run(),
        Command::Merge(command) => command.run().map(done),
        Command::Inspect(command) => supervise::reading(|| command.run()),
        Command::Extract(command) => supervise::reading(|| command.run()),
        Command::Lower(command) => command.run().map(done),
        Command::Cc(command) => command.run(),
        Command::Advise(command) => command.run(),
        Command::Devices(command) => command.run().map(done),
        Command::Completions(command) => command.run(Command::command()).map(done),
    })
}
