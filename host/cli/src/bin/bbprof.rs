//! Profiles compiled GPU kernels.

fn main() -> std::process::ExitCode {
    bbprof::bbprof()
}
