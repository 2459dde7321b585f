//! Splices counters into a PTX module.

fn main() -> std::process::ExitCode {
    bbprof::ptx_instrument()
}
