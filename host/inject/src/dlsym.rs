//! Stands in for `dlsym`, so that applications which open a driver at run time find our hooks.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char};
use std::ptr;

use crate::api::HOOKS;
use crate::core::lookup::{Address, Dlsym, Hooks, is_ours, next, real_dlsym, symbol};
use crate::core::{client, guard};

fn hooks_of(name: &CStr) -> Option<&'static Hooks> {
    HOOKS.iter().find(|api| (api.has)(name))
}

/// glibc's `dlsym` tells its caller by the return address, for `RTLD_NEXT` and `RTLD_DEFAULT`. So
/// this only picks a function, and jumps there with the stack as it found it.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: Address, name: *const c_char) -> Address {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "endbr64", "push rdi", "push rsi", "push rax", "call {}", "pop rsi", "pop rsi", "pop rdi",
        "jmp rax", sym pick
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "hint #34", "stp x29, x30, [sp, #-32]!", "stp x0, x1, [sp, #16]", "bl {}", "mov x16, x0",
        "ldp x0, x1, [sp, #16]", "ldp x29, x30, [sp], #32", "br x16", sym pick
    );
}

unsafe extern "C" fn pick(library: Address, name: *const c_char) -> Dlsym {
    // SAFETY: the caller of `dlsym` passes a C string.
    let is_hooked = !name.is_null() && hooks_of(unsafe { CStr::from_ptr(name) }).is_some();
    // Whoever asks for the next definition is a hook too, and the call has been or will be seen.
    if is_hooked && library != libc::RTLD_NEXT && client::is_asked() {
        find_hooked
    } else {
        real_dlsym()
    }
}

unsafe extern "C" fn find_hooked(library: Address, name: *const c_char) -> Address {
    // SAFETY: `pick` has read the same string.
    let name = unsafe { CStr::from_ptr(name) };
    let Some(api) = hooks_of(name) else { return ptr::null_mut() };
    // SAFETY: the handle is the caller's own.
    let mut real = unsafe { symbol(library, name) };
    // Our own exports must not make a driver seem to be there.
    if real.is_null() && library == libc::RTLD_DEFAULT || is_ours(real) {
        real = guard(|| next(name, api.libraries)).unwrap_or(ptr::null_mut());
    }
    if real.is_null() {
        // SAFETY: as above. This fails again, and so leaves the message for `dlerror`.
        return unsafe {
            symbol(if is_ours(symbol(library, name)) { libc::RTLD_NEXT } else { library }, name)
        };
    }
    let wrapped = guard(|| (api.wrap)(name, real)).unwrap_or(real);
    // SAFETY: it takes no arguments. A search of ours that failed must not show as the caller's.
    unsafe { libc::dlerror() };
    wrapped
}
