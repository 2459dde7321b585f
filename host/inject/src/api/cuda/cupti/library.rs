//! Finds and binds CUPTI.

use std::env;
use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bbprof_driver::cuda::{Handle, Status, out};

use crate::api::cuda::driver::CUDA;
use crate::core::lookup::{self, Address};

pub(super) const LIBRARIES: &[&str] = &["libcupti"];
/// Names the library, or is `off`.
const CHOICE: &str = "BBPROF_CUPTI";
/// The versions of its interface whose records are known: those of CUDA 11.0 to 13.
const VERSIONS: std::ops::Range<u32> = 13..140_000;

pub(super) type OnCall = unsafe extern "C" fn(*mut c_void, c_int, u32, *const u8);
pub(super) type OnRequest = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
pub(super) type OnReturn = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);

macro_rules! functions {
    ($($name:ident($($ty:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Cupti {
            $(pub(super) $name: unsafe extern "C" fn($($ty),*) -> Status,)*
        }

        impl Cupti {
            /// # Safety
            /// `library` is an open handle of CUPTI.
            unsafe fn bind(library: Address) -> Option<Self> {
                Some(Self {
                    // SAFETY: by the caller, and the signatures are those of `cupti.h`.
                    $($name: unsafe {
                        let name = CStr::from_bytes_until_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?;
                        std::mem::transmute::<Address, Option<unsafe extern "C" fn($($ty),*) -> Status>>(lookup::symbol(library, name))?
                    },)*
                })
            }
        }
    };
}

functions! {
    cuptiGetVersion(*mut u32);
    cuptiSubscribe(*mut Handle, OnCall, *mut c_void);
    cuptiUnsubscribe(Handle);
    cuptiEnableCallback(u32, Handle, c_int, u32);
    cuptiActivityRegisterCallbacks(OnRequest, OnReturn);
    cuptiActivityEnable(c_int);
    cuptiActivityDisable(c_int);
    cuptiActivityFlushAll(u32);
    cuptiActivityGetNextRecord(*mut u8, usize, *mut *const u8);
}

/// Where it may be, best first: loaded, among the wheels of what is loaded, or in a toolkit.
fn candidates() -> Vec<PathBuf> {
    if let Some(chosen) = env::var_os(CHOICE).filter(|chosen| !chosen.is_empty()) {
        return Vec::from_iter((chosen != "off").then(|| chosen.into()));
    }
    // SAFETY: it only writes its result.
    let major = out(|version| unsafe { CUDA.cuDriverGetVersion(version) }).unwrap_or(0) / 1000;
    let loaded = lookup::loaded();
    let path = |library: &CString| PathBuf::from(OsStr::from_bytes(library.to_bytes()));
    let named = |names| loaded.iter().filter(move |one| lookup::is_named(one, names)).map(path);
    let beside =
        named(&["libcudart", "libnvrtc", "libcublas"]).map(|library| library.with_file_name(""));
    let wheels = beside.flat_map(|folder| [folder.join("../../cuda_cupti/lib"), folder]);
    let toolkits = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(env::var_os)
        .chain(["/usr/local/cuda".into()]);
    let toolkits = toolkits.flat_map(|root| {
        ["lib64", "extras/CUPTI/lib64"].map(|folder| Path::new(&root).join(folder))
    });
    let folders = wheels.chain([PathBuf::new()]).chain(toolkits);
    let files = folders.flat_map(|folder| {
        [major, major - 1].map(|major| folder.join(format!("libcupti.so.{major}")))
    });
    named(LIBRARIES).chain(files).collect()
}

pub(super) fn load() -> Option<Cupti> {
    // SAFETY: these are files of CUPTI, or the one that the user vouches for. It is never closed.
    unsafe {
        let open = |path: PathBuf| {
            let library = libc::dlopen(
                CString::new(path.as_os_str().as_bytes()).ok()?.as_ptr(),
                libc::RTLD_LAZY,
            );
            (!library.is_null()).then_some(library)
        };
        let cupti =
            candidates().into_iter().find_map(open).and_then(|library| Cupti::bind(library));
        // A search of ours that failed must not show as the application's.
        libc::dlerror();
        cupti.filter(|cupti| {
            out(|version| (cupti.cuptiGetVersion)(version))
                .is_ok_and(|version| VERSIONS.contains(&version))
        })
    }
}
