//! Applications' own caches of driver binaries, from which the source cannot be had.

use std::ffi::OsString;
use std::{env, fs};

use walkdir::WalkDir;

pub(crate) const UNKNOWN_BINARY: &str = "the application loaded it as a driver's binary that bbprof \
    has not seen built; empty its kernel cache once, or turn that off: CLFFT_CACHE_PATH, \
    VIENNACL_CACHE_PATH, ~/.arrayfire, ~/.cache/hashcat and ~/.cache/darktable are common ones";

/// What turns off those of pyopencl, OpenCV, pyclesperanto and tinygrad.
const SWITCHES: [(&str, &str); 4] = [
    ("PYOPENCL_NO_CACHE", "1"),
    ("OPENCV_OPENCL_CACHE_ENABLE", "0"),
    ("CLESPERANTO_NO_CACHE", "1"),
    ("CCACHE", "0"),
];

/// Those of them that the user has not set.
pub(crate) fn switches() -> impl Iterator<Item = (&'static str, OsString)> {
    let unset = SWITCHES.into_iter().filter(|(name, _)| env::var_os(name).is_none());
    unset.map(|(name, value)| (name, value.into()))
}

/// Whether Boost.Compute's cache holds `binary`. That cache has no switch, but the library builds
/// from source when a driver refuses an entry, and stores the result again.
pub(crate) fn is_boost_computes(binary: &[u8]) -> bool {
    let Some(home) = env::home_dir() else { return false };
    let entry = [&binary.len().to_ne_bytes(), binary].concat();
    WalkDir::new(home.join(".boost_compute")).into_iter().flatten().any(|file| {
        file.metadata().is_ok_and(|found| found.len() == entry.len() as u64)
            && fs::read(file.path()).is_ok_and(|bytes| bytes == entry)
    })
}
