//! Splices counters into a SPIR-V module.

fn main() -> std::process::ExitCode {
    bbprof::spv_instrument()
}
