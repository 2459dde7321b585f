//! `bbprof completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{ptx_instrument, spv_instrument, terminal};

/// Prints a script with which a shell completes the commands and options of all three programs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(bbprof completions bash)    # in ~/.bashrc
  source <(bbprof completions zsh)     # in ~/.zshrc, after compinit
  bbprof completions fish | source     # in ~/.config/fish/config.fish")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, bbprof: clap::Command) -> Result<()> {
        let mut script = Vec::new();
        for mut program in
            [bbprof, spv_instrument::Command::command(), ptx_instrument::Command::command()]
        {
            let name = program.get_name().to_owned();
            clap_complete::generate(self.shell, &mut program, name, &mut script);
        }
        terminal::print(script)
    }
}
