//! Finds the source lines of a Triton kernel: its cubin drops them, and its cached PTX has them.

use std::env::{temp_dir, var_os};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bbprof_ptx_rw as ptx;

/// Triton cuts a kernel's name to this length for its files.
const NAME_LENGTH: usize = 150;

/// The PTX, with lines, that Triton compiled `cubin` from, if one of its caches has that cubin.
pub fn triton_ptx(cubin: &[u8]) -> Option<Vec<u8>> {
    ptx::cubin_architecture(cubin)?;
    let embedded = ptx::Module::parse(ptx::cubin_ptx(cubin).first()?).ok()?;
    let name: String = embedded.kernels().next()?.chars().take(NAME_LENGTH).collect();
    // Entries of one name differ in their constants, or only in their lines.
    let is_ours = |entry: &PathBuf| {
        let path = entry.join(format!("{name}.cubin"));
        path.metadata().is_ok_and(|found| found.len() == cubin.len() as u64)
            && fs::read(path).is_ok_and(|cached| cached == cubin)
    };
    let entry = caches().flat_map(|cache| children(&cache)).find(is_ours)?;
    let found = fs::read(entry.join(format!("{name}.ptx"))).ok()?;
    // The counted module must be the code that would have run, whatever became of the cache.
    (instructions(&ptx::Module::parse(&found).ok()?)? == instructions(&embedded)?).then_some(found)
}

fn instructions(module: &ptx::Module) -> Option<Vec<String>> {
    let blocks = ptx::describe(module).ok()?.functions.into_iter().flat_map(|body| body.blocks);
    Some(blocks.flat_map(|block| block.instructions).map(|one| one.text).collect())
}

/// Triton's own cache, and those that torch.compile keeps for each device.
fn caches() -> impl Iterator<Item = PathBuf> {
    let folder = |variable| var_os(variable).map(PathBuf::from);
    let home = folder("TRITON_HOME").or_else(|| folder("HOME"));
    let owner = |path: &Path| path.metadata().ok().map(|found| found.uid());
    // Anyone can write to the temporary folder, and what is found here will be run.
    let is_inductors = move |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"torchinductor_"))
            && owner(path) == owner(Path::new("/proc/self"))
    };
    let usual = [temp_dir()].into_iter().flat_map(|temp| children(&temp)).filter(is_inductors);
    let inductors = folder("TORCHINDUCTOR_CACHE_DIR").into_iter().chain(usual);
    (folder("TRITON_CACHE_DIR").into_iter())
        .chain(home.map(|home| home.join(".triton/cache")))
        .chain(inductors.flat_map(|root| children(&root.join("triton"))))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
