//! `bbprof annotate`.

use std::io::IsTerminal;

use anyhow::Result;

use crate::report::{LINES_HELP, Subject, lacks_lines, warn};

/// Wide enough for any line that a person wrote.
const UNCUT: usize = 1000;

/// Shows counts beside the source, or beside the IR where there is no source
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bbprof annotate bbprof.json --kernel matmul
  bbprof annotate bbprof.json --source-map /build/src=./src")]
pub(crate) struct Annotate {
    #[command(flatten)]
    subject: Subject,
    /// Show the IR even where there is source
    #[arg(long)]
    ir: bool,
}

impl Annotate {
    pub(crate) fn run(self) -> Result<()> {
        self.subject.show(|profile, warnings, mut options| {
            // A pager or a file should get whole lines of code.
            let has_width =
                std::io::stdout().is_terminal() || std::env::var_os("COLUMNS").is_some();
            if self.subject.output.is_some() || !has_width {
                options.width = UNCUT;
            }
            if self.ir {
                return bbprof_report::annotate_ir(profile, &options);
            }
            warn(warnings);
            warn(lacks_lines(profile).then(|| {
                format!("a kernel without line information is shown as IR\n{LINES_HELP}")
            }));
            bbprof_report::annotate(profile, &options)
        })
    }
}
