//! Finds the functions and libraries that our exports hide.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The address of a function, or the handle of a library.
pub type Address = *mut c_void;
/// The signature of `dlsym`.
pub type Dlsym = unsafe extern "C" fn(Address, *const c_char) -> Address;

/// The hooks of one API.
pub struct Hooks {
    /// Whether `name` is hooked. It must not allocate or panic: every `dlsym` comes through here.
    pub has: fn(name: &CStr) -> bool,
    /// What to hand out for `name`, given the function that the caller would have got.
    pub wrap: fn(name: &CStr, real: Address) -> Address,
    /// How the file names of the API's libraries start.
    pub libraries: &'static [&'static str],
}

/// A function that one of our exports hides, found when it is first needed.
pub struct Symbol {
    name: &'static str,
    libraries: &'static [&'static str],
    address: AtomicPtr<c_void>,
}

impl Symbol {
    /// `name` ends in a NUL. See [`next`] for `libraries`.
    pub const fn new(name: &'static str, libraries: &'static [&'static str]) -> Self {
        Self { name, libraries, address: AtomicPtr::new(ptr::null_mut()) }
    }

    /// Its name.
    pub fn name(&self) -> &'static CStr {
        CStr::from_bytes_until_nul(self.name.as_bytes()).unwrap_or_default()
    }

    /// Takes `address` for the function unless one is known, and says whether that is now it.
    pub fn offer(&self, address: Address) -> bool {
        let (none, order) = (ptr::null_mut(), Ordering::Relaxed);
        self.address
            .compare_exchange(none, address, order, order)
            .err()
            .is_none_or(|a| a == address)
    }

    /// The function, if it is there.
    ///
    /// # Safety
    /// `F` is the type of a pointer to this function.
    pub unsafe fn get<F: Copy>(&self) -> Option<F> {
        let mut address = self.address.load(Ordering::Relaxed);
        if address.is_null() {
            address = next(self.name(), self.libraries);
            self.offer(address);
        }
        // SAFETY: by the caller.
        (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
    }
}

/// glibc's `dlsym`.
pub fn real_dlsym() -> Dlsym {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    const FIRST: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };
    let mut real = REAL.load(Ordering::Relaxed);
    if real.is_null() {
        // SAFETY: both names are C strings.
        real = unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), FIRST.as_ptr()) };
        REAL.store(real, Ordering::Relaxed);
    }
    // SAFETY: every glibc has `dlsym` under its first version, with this signature.
    unsafe { std::mem::transmute::<Address, Dlsym>(real) }
}

/// `dlsym`, without hooks.
///
/// # Safety
/// `library` is an open handle, `RTLD_DEFAULT` or `RTLD_NEXT`.
#[inline(never)]
pub unsafe fn symbol(library: Address, name: &CStr) -> Address {
    // SAFETY: by the caller. The box stops a tail call, which would make ours look like theirs.
    std::hint::black_box(unsafe { real_dlsym()(library, name.as_ptr()) })
}

/// The function that one of our exports hides: the next in the global scope, or else that of a
/// loaded library whose file name starts with one of `libraries`, as Python's modules load theirs.
pub fn next(name: &CStr, libraries: &[&str]) -> Address {
    // SAFETY: `RTLD_NEXT` is always valid.
    let global = unsafe { symbol(libc::RTLD_NEXT, name) };
    if !global.is_null() {
        return global;
    }
    let paths = loaded().into_iter().filter(|path| is_named(path, libraries));
    // SAFETY: `pin` gives open handles.
    let mut found = paths.filter_map(|path| Some(unsafe { symbol(pin(&path)?, name) }));
    found.find(|&address| !address.is_null() && !is_ours(address)).unwrap_or(ptr::null_mut())
}

/// Whether the file name of `path` starts with one of `libraries`.
pub fn is_named(path: &CStr, libraries: &[&str]) -> bool {
    let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    libraries.iter().any(|start| file.starts_with(start.as_bytes()))
}

/// A handle for the loaded library at `path`, which from now on `dlclose` leaves in place.
pub fn pin(path: &CStr) -> Option<Address> {
    // SAFETY: with `RTLD_NOLOAD` no new code is loaded or run.
    let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    (!handle.is_null()).then_some(handle)
}

fn place_of(address: Address) -> Option<libc::Dl_info> {
    // SAFETY: `dladdr` takes any address, and fills plain data.
    unsafe {
        let mut place = std::mem::zeroed::<libc::Dl_info>();
        (libc::dladdr(address, &mut place) != 0 && !place.dli_fname.is_null()).then_some(place)
    }
}

/// The path of the library that holds `address`.
pub fn library_of(address: Address) -> Option<CString> {
    // SAFETY: the name is a C string while the library is loaded.
    place_of(address).map(|place| unsafe { CStr::from_ptr(place.dli_fname) }.into())
}

/// The load bias, the path and the dynamic section of the library that holds `address`.
pub(super) fn link_map<'a>(address: Address) -> Option<&'a [usize; 3]> {
    const LINK_MAP: c_int = 2;
    let mut map: *const [usize; 3] = ptr::null();
    // SAFETY: `dladdr1` takes any address, and a `link_map` starts with those three.
    unsafe {
        libc::dladdr1(address, &mut std::mem::zeroed(), (&raw mut map).cast(), LINK_MAP);
        map.as_ref()
    }
}

/// The path of the ELF file that holds `address`, and that address as the file has it.
pub(crate) fn in_file(address: Address) -> (Vec<u8>, u64) {
    let Some(&[bias, path, _]) = link_map(address) else { return (Vec::new(), address as u64) };
    // SAFETY: the path is a C string while the library is loaded.
    let path = unsafe { CStr::from_ptr(path as *const c_char) }.to_bytes();
    let path = OsStr::from_bytes(if path.is_empty() { b"/proc/self/exe" } else { path });
    let path = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
    (path.into_os_string().into_encoded_bytes(), (address as usize).wrapping_sub(bias) as u64)
}

/// Whether `address` is in this library.
pub fn is_ours(address: Address) -> bool {
    let base = |address| place_of(address).map(|place| place.dli_fbase);
    base(address) == base(is_ours as Address)
}

/// The paths of the libraries of this process.
pub(crate) fn loaded() -> Vec<CString> {
    let mut paths = Vec::new();
    each_library(&mut |path, _| paths.push(path.to_owned()));
    paths
}

/// The file name of one of `libraries` that holds one of `addresses`. Unlike `dladdr`, this searches
/// no table of symbols, so it is cheap enough for each load of a module.
pub(crate) fn holder(addresses: &[usize], libraries: &[&str]) -> Option<String> {
    let mut found = None;
    each_library(&mut |path, range| {
        if addresses.iter().any(|at| range.contains(at)) && is_named(path, libraries) {
            found = path.to_string_lossy().rsplit('/').next().map(String::from);
        }
    });
    found
}

/// The addresses of the library that holds `address`.
pub(crate) fn extent(address: Address) -> Range<usize> {
    let mut found = 0..0;
    each_library(&mut |_, range| {
        if range.contains(&(address as usize)) {
            found = range;
        }
    });
    found
}

type Visit<'a> = &'a mut dyn FnMut(&CStr, Range<usize>);

/// Visits the path of each loaded library, and the addresses from its base to its last segment's
/// end.
fn each_library(mut visit: Visit) {
    unsafe extern "C" fn one(info: *mut libc::dl_phdr_info, _: usize, visit: Address) -> c_int {
        // SAFETY: glibc passes a valid record, and `visit` is the closure below.
        unsafe {
            let info = &*info;
            let segments = (0..info.dlpi_phnum.into()).map(|at| *info.dlpi_phdr.add(at));
            let size = segments.map(|segment| segment.p_vaddr + segment.p_memsz).max().unwrap_or(0);
            if !info.dlpi_name.is_null() {
                let range = info.dlpi_addr as usize..info.dlpi_addr.wrapping_add(size) as usize;
                (*visit.cast::<Visit>())(CStr::from_ptr(info.dlpi_name), range);
            }
        }
        0
    }
    // SAFETY: the callback runs before this returns.
    unsafe { libc::dl_iterate_phdr(Some(one), (&raw mut visit).cast()) };
}
