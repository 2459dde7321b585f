//! Instructions do what the PTX ISA says. No profiler takes part: on the test driver this checks the
//! interpreter, and on a GPU it checks the values that are expected of it.

mod threads;
mod values;

use bbprof_pipeline::Module;
use bbprof_runtime::{Argument, Grid};
use bbprof_tests::tools::ptxas;

use crate::setting::{device, is_on_gpu};

/// Runs the kernel `k(out)` of a module that has `items`, and returns the `bytes` of `out`.
fn run(items: &str, blocks: usize, threads: usize, bytes: usize) -> Vec<u8> {
    let ptx = format!(".version 8.0\n.target sm_80\n.address_size 64\n{items}");
    if !is_on_gpu() {
        // The test driver takes some PTX that is not valid.
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &ptx).unwrap();
        ptxas(file.path(), 80).expect(items);
    }
    let module = Module::parse(ptx.as_bytes()).unwrap().original();
    let mut session = device().open(&[Argument::Buffer(vec![0; bytes])]).unwrap();
    let kernel = session.load(&module, "k", &[]).expect(items);
    let grid = Grid { global: vec![blocks * threads], local: Some(vec![threads]) };
    session.launch(kernel, &grid).expect(items);
    session.read_argument(0).unwrap()
}
