//! A library that is opened with `RTLD_DEEPBIND` gets glibc's `dlsym` ahead of ours, and so would
//! find a driver's functions without their hooks.

use std::ffi::{CStr, c_char};

use super::lookup::{self, Address};

/// Tags of the dynamic section.
const STRINGS: usize = 5;
const SYMBOLS: usize = 6;
/// The address and the size of each table of relocations.
const RELOCATIONS: [(usize, usize); 2] = [(23, 2), (7, 8)];

/// Gives our `dlsym` to the library that holds `address`, if it is bound to glibc's.
pub fn redirect_dlsym(address: Address) {
    let Some(&[bias, _, dynamic]) = lookup::link_map(address) else { return };
    // SAFETY: the library is loaded, so its dynamic section and all that it names are there. glibc
    // has made those addresses absolute.
    unsafe {
        let value = |tag| {
            let entries = (0..).map(|at| *(dynamic as *const [usize; 2]).add(at));
            entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|e| e[1])
        };
        let Some((strings, symbols)) = value(STRINGS).zip(value(SYMBOLS)) else { return };
        for (start, bytes) in RELOCATIONS.iter().filter_map(|&(a, b)| value(a).zip(value(b))) {
            let all = std::slice::from_raw_parts(start as *const [usize; 3], bytes / 24);
            for &[offset, info, _] in all.iter().filter(|one| one[1] >> 32 != 0) {
                let name = (*(symbols as *const libc::Elf64_Sym).add(info >> 32)).st_name as usize;
                let slot = bias.wrapping_add(offset) as *mut usize;
                if CStr::from_ptr((strings + name) as *const c_char) == c"dlsym"
                    && *slot == lookup::real_dlsym() as usize
                {
                    overwrite(slot, lookup::symbol(libc::RTLD_DEFAULT, c"dlsym") as usize);
                }
            }
        }
    }
}

/// # Safety
/// `slot` is in a table of addresses, which the loader may have made read-only.
unsafe fn overwrite(slot: *mut usize, function: usize) {
    // SAFETY: by the caller.
    unsafe {
        let page = slot as usize & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1);
        if libc::mprotect(page as Address, 1, libc::PROT_READ | libc::PROT_WRITE) == 0 {
            *slot = function;
        }
    }
}
