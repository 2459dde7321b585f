//! Stands in for `_exit` and the `exec` family, which run no exit handlers. Python's forked workers
//! all end so.

use std::arch::naked_asm;
use std::ffi::c_int;

use super::collector;
use super::lookup::{Address, Symbol};

extern "C" fn missing() -> c_int {
    // SAFETY: this is the calling thread's own `errno`.
    unsafe { *libc::__errno_location() = libc::ENOSYS };
    -1
}

/// Some take a varying number of arguments. So each saves the registers that hold those, reports
/// what has finished, and jumps on with the stack as it found it.
macro_rules! endings {
    ($($name:ident)*) => {$(
        #[allow(non_snake_case)]
        mod $name {
            use super::*;

            static NEXT: Symbol = Symbol::new(concat!(stringify!($name), "\0"), &[]);

            /// Found as the library loads, since a signal handler must not call `dlsym`.
            #[used]
            #[unsafe(link_section = ".init_array")]
            static FIND_EARLY: extern "C" fn() -> Address = next;

            extern "C" fn next() -> Address {
                // SAFETY: the address is only jumped to.
                unsafe { NEXT.get() }.unwrap_or(missing as Address)
            }

            extern "C" fn report_first() -> Address {
                collector::last_snapshot();
                next()
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                #[cfg(target_arch = "x86_64")]
                naked_asm!(
                    "endbr64", "push rdi", "push rsi", "push rdx", "push rcx", "push r8", "push r9",
                    "push rax", "call {}", "mov r11, rax", "pop rax", "pop r9", "pop r8", "pop rcx",
                    "pop rdx", "pop rsi", "pop rdi", "jmp r11", sym report_first
                );
                #[cfg(target_arch = "aarch64")]
                naked_asm!(
                    "hint #34", "stp x29, x30, [sp, #-80]!", "stp x0, x1, [sp, #16]",
                    "stp x2, x3, [sp, #32]", "stp x4, x5, [sp, #48]", "stp x6, x7, [sp, #64]",
                    "bl {}", "mov x16, x0", "ldp x6, x7, [sp, #64]", "ldp x4, x5, [sp, #48]",
                    "ldp x2, x3, [sp, #32]", "ldp x0, x1, [sp, #16]", "ldp x29, x30, [sp], #80",
                    "br x16", sym report_first
                );
            }
        }
    )*};
}

endings!(_exit _Exit quick_exit execl execle execlp execv execve execvp execvpe fexecve);
