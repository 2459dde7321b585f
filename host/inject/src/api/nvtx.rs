//! NVTX, which loads the library that `NVTX_INJECTION64_PATH` names, and lets it fill a table.

use std::collections::BTreeSet;
use std::ffi::{c_char, c_int, c_uint};
use std::sync::Mutex;

use bbprof_driver::cuda::text;

use crate::core::callers::ranges;
use crate::core::lookup::Address;
use crate::core::{PerProcess, guard, lock};

/// What a push or a pop gives when no tool is there.
const NO_TRACKING: c_int = -2;

/// A domain or a registered string is the address of its text. Null is the default domain.
type Name = Option<&'static String>;
type Wide = *const u32;

/// `nvtxEventAttributes_t`
#[repr(C)]
struct Attributes {
    others: [u64; 4],
    message_kind: i32,
    message: Address,
}

/// `NvtxExportTableCallbacks`
#[repr(C)]
struct Callbacks {
    size: usize,
    table_of: unsafe extern "C" fn(
        module: c_int,
        slots: *mut *const *mut Address,
        count: *mut c_uint,
    ) -> c_int,
}

fn register(name: impl FnOnce() -> String) -> Name {
    static NAMES: PerProcess<Mutex<BTreeSet<&'static String>>> = PerProcess::new();
    guard(|| {
        let (name, mut names) = (name(), lock(NAMES.get()));
        let kept = names.get(&name).copied().unwrap_or_else(|| Box::leak(name.into()));
        names.insert(kept);
        kept
    })
}

fn key(domain: Name) -> usize {
    domain.map_or(0, |name| std::ptr::from_ref(name) as usize)
}

unsafe fn narrow(name: *const c_char) -> String {
    // SAFETY: NVTX asks for null or a C string.
    unsafe { text(name) }.unwrap_or_default()
}

unsafe fn wide(name: Wide) -> String {
    // SAFETY: NVTX asks for null or a wide string.
    let units = (0..).map_while(|at| (!name.is_null()).then(|| unsafe { *name.add(at) }));
    units
        .take_while(|&unit| unit != 0)
        .map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

unsafe fn message(attributes: Option<&Attributes>) -> String {
    // SAFETY: the kind says what the message is.
    unsafe {
        match attributes.map(|own| (own.message_kind, own.message)) {
            Some((1, name)) => narrow(name.cast()),
            Some((2, name)) => wide(name.cast()),
            Some((3, name)) => name.cast::<String>().as_ref().cloned().unwrap_or_default(),
            _ => String::new(),
        }
    }
}

fn push(domain: Name, name: impl FnOnce() -> String) -> c_int {
    guard(|| ranges::push(key(domain), name()));
    NO_TRACKING
}

fn pop(domain: Name) -> c_int {
    guard(|| ranges::pop(key(domain)));
    NO_TRACKING
}

fn start(name: impl FnOnce() -> String) -> u64 {
    guard(|| ranges::start(name())).unwrap_or(0)
}

fn end(id: u64) {
    guard(|| ranges::end(id));
}

/// Each entry has its module and its slot there, as `nvtxTypes.h` numbers them.
macro_rules! hooks {
    ($($module:literal $slot:literal $name:ident($($argument:tt: $ty:ty),*) -> $out:ty = $body:expr;)*) => {
        const HOOKS: &[(c_int, c_uint, Address)] = &[$(($module, $slot, {
            #[allow(non_snake_case, unused_unsafe)]
            unsafe extern "C" fn $name($($argument: $ty),*) -> $out {
                // SAFETY: the signature is that of NVTX's function, whose caller vouches for the rest.
                unsafe { $body }
            }
            $name as Address
        })),*];
    };
}

hooks! {
    1 4 RangeStartEx(given: Option<&Attributes>) -> u64 = start(|| message(given));
    1 5 RangeStartA(name: *const c_char) -> u64 = start(|| narrow(name));
    1 6 RangeStartW(name: Wide) -> u64 = start(|| wide(name));
    1 7 RangeEnd(id: u64) -> () = end(id);
    1 8 RangePushEx(given: Option<&Attributes>) -> c_int = push(None, || message(given));
    1 9 RangePushA(name: *const c_char) -> c_int = push(None, || narrow(name));
    1 10 RangePushW(name: Wide) -> c_int = push(None, || wide(name));
    1 11 RangePop() -> c_int = pop(None);
    5 2 DomainRangeStartEx(_: Name, given: Option<&Attributes>) -> u64 = start(|| message(given));
    5 3 DomainRangeEnd(_: Name, id: u64) -> () = end(id);
    5 4 DomainRangePushEx(domain: Name, given: Option<&Attributes>) -> c_int = push(domain, || message(given));
    5 5 DomainRangePop(domain: Name) -> c_int = pop(domain);
    5 10 DomainRegisterStringA(_: Name, name: *const c_char) -> Name = register(|| narrow(name));
    5 11 DomainRegisterStringW(_: Name, name: Wide) -> Name = register(|| wide(name));
    5 12 DomainCreateA(name: *const c_char) -> Name = register(|| narrow(name));
    5 13 DomainCreateW(name: Wide) -> Name = register(|| wide(name));
}

/// Each copy of NVTX in the process calls this once. What is not filled in does nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> c_int {
    const CALLBACKS: u32 = 1;
    // SAFETY: these are NVTX's own functions, and each slot that it counts points to a variable.
    unsafe {
        let Some(callbacks) = export_table(CALLBACKS).as_ref() else { return 0 };
        for &(module, slot, hook) in HOOKS {
            let (mut slots, mut count) = (std::ptr::null(), 0);
            if (callbacks.table_of)(module, &mut slots, &mut count) != 0 && slot < count {
                **slots.add(slot as usize) = hook;
            }
        }
    }
    1
}
