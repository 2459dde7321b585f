//! What the application gave the driver to load or to link, kept until it is needed.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;
use std::slice;
use std::sync::Mutex;

use bbprof_driver::cuda::Handle;
use bbprof_driver::cuda::input_kind::FATBIN;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::jit::Jit;
use crate::core::{PerProcess, lock, lookup};

const WRAPPER_MAGIC: u32 = 0x4662_43b1;
pub(super) const FATBIN_MAGIC: u32 = 0xba55_ed50;
const ELF_MAGIC: u32 = u32::from_le_bytes(*b"\x7fELF");

/// NVIDIA's closed libraries, whose licences restrict taking them apart.
const CLOSED: &[&str] = &[
    "libcublas",
    "libcudnn",
    "libcudss",
    "libcufft",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libcustatevec",
    "libnpp",
    "libnvinfer",
    "libnvjpeg",
    "libnvoptix",
];

/// A fatbin, a cubin, PTX, or an input of the linker.
#[derive(Clone)]
pub(super) struct Part {
    /// What the linker is to take it for.
    pub(super) kind: c_int,
    pub(super) bytes: Cow<'static, [u8]>,
    /// What the linker got for this input alone.
    pub(super) jit: Jit,
}

/// One module.
#[derive(Clone, Default)]
pub(super) struct Image {
    pub(super) parts: Vec<Part>,
    /// What the load got, or the link that made it.
    pub(super) jit: Jit,
    /// Whether the parts have to be linked, even if there is only one.
    pub(super) is_linked: bool,
    /// The file name of the closed library that it belongs to. Then it has no parts.
    pub(super) closed_library: Option<String>,
    /// Where the application had it, if that was in memory.
    pub(super) address: usize,
}

/// `__fatBinC_Wrapper_t`
#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: *const u8,
    /// In version 2, the relocatable fatbins that `fatbin` was linked from, up to a null.
    linked_from: *const *const u8,
}

#[derive(Default)]
struct Links {
    /// The inputs of each link that is under way.
    open: FxHashMap<Handle, Image>,
    /// Those of each finished one, by the size and the hash of its cubin.
    done: FxHashMap<(usize, u64), Image>,
}

static LINKS: PerProcess<Mutex<Links>> = PerProcess::new();

fn digest(cubin: &[u8]) -> (usize, u64) {
    (cubin.len(), FxBuildHasher.hash_one(cubin))
}

unsafe fn measure(start: *const u8) -> &'static [u8] {
    // SAFETY: the driver has loaded or made this image, so it is as large as its headers say.
    unsafe { slice::from_raw_parts(start, size_of_image(start)) }
}

/// The driver's calls take no size: only an image's own headers tell it.
unsafe fn size_of_image(start: *const u8) -> usize {
    // SAFETY: by the callers, the header is whole.
    unsafe {
        let u16_at = |at| usize::from(start.add(at).cast::<u16>().read_unaligned());
        let u64_at = |at| start.add(at).cast::<usize>().read_unaligned();
        match start.cast::<u32>().read_unaligned() {
            FATBIN_MAGIC => u16_at(6) + u64_at(8),
            // A cubin ends with its program headers or its section headers.
            ELF_MAGIC => {
                (u64_at(32) + u16_at(54) * u16_at(56)).max(u64_at(40) + u16_at(58) * u16_at(60))
            }
            _ => CStr::from_ptr(start.cast()).count_bytes(),
        }
    }
}

/// As much of a compiler's `cubin` as a load from memory will see.
pub(super) fn as_loaded(cubin: &[u8]) -> Option<&[u8]> {
    let is_elf = cubin.len() >= 64 && cubin.starts_with(&ELF_MAGIC.to_le_bytes());
    // SAFETY: only the header is read, which is there.
    cubin.get(..is_elf.then(|| unsafe { size_of_image(cubin.as_ptr()) })?)
}

impl Image {
    /// The image at `start`. It is copied, unless the application has promised to keep it.
    ///
    /// # Safety
    /// The driver has just loaded it.
    pub(super) unsafe fn at(start: *const u8, is_preserved: bool, jit: Jit) -> Self {
        if let Some(closed) = Self::closed(start as usize) {
            return closed;
        }
        // SAFETY: by the caller; a wrapper's pointers are then to fatbins.
        let (starts, is_linked) = unsafe {
            let is_wrapped = start.cast::<u32>().read_unaligned() == WRAPPER_MAGIC;
            match is_wrapped.then(|| start.cast::<Wrapper>().read_unaligned()) {
                Some(Wrapper { version: 2, linked_from, .. }) if !linked_from.is_null() => {
                    let listed = (0..).map(|at| *linked_from.add(at));
                    (listed.take_while(|fatbin| !fatbin.is_null()).collect(), true)
                }
                wrapper => (vec![wrapper.map_or(start, |wrapper| wrapper.fatbin)], false),
            }
        };
        let part = |&start: &*const u8| {
            // SAFETY: as above.
            let bytes = unsafe { measure(start) };
            Part {
                kind: FATBIN,
                bytes: if is_preserved { bytes.into() } else { bytes.to_vec().into() },
                jit: Jit::default(),
            }
        };
        Self {
            address: start as usize,
            ..Self::new(starts.iter().map(part).collect(), is_linked, jit)
        }
    }

    /// # Safety
    /// `path` is a C string.
    pub(super) unsafe fn in_file(path: *const c_char, jit: Jit) -> Self {
        // SAFETY: by the caller.
        let read =
            || Self::new(vec![unsafe { Part::in_file(FATBIN, path, Jit::default()) }], false, jit);
        Self::closed(0).unwrap_or_else(read)
    }

    fn new(parts: Vec<Part>, is_linked: bool, jit: Jit) -> Self {
        let links = lock(LINKS.get());
        if let ([only], false) = (&parts[..], links.done.is_empty())
            && let Some(linked) = links.done.get(&digest(&only.bytes))
        {
            return linked.clone();
        }
        Self { parts, jit, is_linked, closed_library: None, address: 0 }
    }

    /// The installed Python package, or the LibTorch, whose library holds it.
    pub(super) fn package(&self) -> Option<String> {
        let library = lookup::library_of(self.address as lookup::Address)?;
        let path = library.to_string_lossy();
        let package = path.rsplit_once("-packages/").and_then(|(_, rest)| rest.split('/').next());
        if path.contains("/libtorch") { Some("PyTorch") } else { package }.map(Into::into)
    }

    /// An image that is left unread, if a closed library holds it at `address` or is loading it.
    fn closed(address: usize) -> Option<Self> {
        let places = Vec::from_iter(callers().chain([address]));
        let closed_library = Some(lookup::holder(&places, CLOSED)?);
        Some(Self { closed_library, ..Self::default() })
    }
}

/// The return addresses nearest to the top of this thread's stack.
pub(super) fn callers() -> impl Iterator<Item = usize> {
    let mut frames = [std::ptr::null_mut(); 12];
    // SAFETY: the length is that of the array.
    let found = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int) };
    frames.into_iter().take(found as usize).map(|frame| frame as usize)
}

impl Part {
    /// # Safety
    /// `path` is a C string.
    pub(super) unsafe fn in_file(kind: c_int, path: *const c_char, jit: Jit) -> Self {
        // SAFETY: by the caller.
        let path = OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes());
        // A file that has gone has no PTX, which is then the reason given.
        Self { kind, bytes: std::fs::read(path).unwrap_or_default().into(), jit }
    }
}

pub(super) fn begin_link(link: Handle, jit: Jit) {
    lock(LINKS.get()).open.insert(link, Image { jit, ..Image::default() });
}

pub(super) fn add_to_link(link: Handle, part: Part) {
    lock(LINKS.get()).open.entry(link).or_default().parts.push(part);
}

/// # Safety
/// The driver has just made `cubin`.
pub(super) unsafe fn complete_link(link: Handle, cubin: *const u8) {
    let mut links = lock(LINKS.get());
    let inputs = Image { is_linked: true, ..links.open.remove(&link).unwrap_or_default() };
    // SAFETY: by the caller.
    links.done.insert(digest(unsafe { measure(cubin) }), inputs);
}

pub(super) fn drop_link(link: Handle) {
    lock(LINKS.get()).open.remove(&link);
}
