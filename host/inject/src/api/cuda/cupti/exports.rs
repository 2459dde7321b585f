//! The calls with which an application begins to use CUPTI.

use std::ffi::CStr;

use bbprof_driver::cuda::Status;

use super::library::LIBRARIES;
use super::tracer::leave;
use crate::core::guard;
use crate::core::lookup::{Address, Hooks, Symbol};

const NOT_INITIALISED: Status = Status(15);

macro_rules! exports {
    ($($name:ident($($argument:ident),*);)*) => {
        const NAMES: &[&str] = &[$(stringify!($name)),*];
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: Address),*) -> Status {
                static REAL: Symbol = Symbol::new(concat!(stringify!($name), "\0"), LIBRARIES);
                guard(leave);
                // SAFETY: each argument is a number or a pointer, and is passed on as it came.
                unsafe {
                    let real = REAL.get::<unsafe extern "C" fn($($argument: Address),*) -> Status>();
                    real.map_or(NOT_INITIALISED, |real| real($($argument),*))
                }
            }
        )*
    };
}

exports! {
    cuptiSubscribe(subscriber, callback, data);
    cuptiSubscribe_v2(subscriber, callback, data, parameters);
    cuptiActivityRegisterCallbacks(on_request, on_return);
    cuptiActivityRegisterTimestampCallback(clock);
    cuptiActivitySetAttribute(attribute, size, value);
    cuptiActivityEnable(kind);
    cuptiProfilerInitialize(parameters);
    cuptiFinalize();
}

/// Whoever looks one up is about to call it.
pub(crate) const HOOKS: Hooks = Hooks {
    has: |name: &CStr| NAMES.iter().any(|own| own.as_bytes() == name.to_bytes()),
    wrap: |_, real| {
        leave();
        real
    },
    libraries: LIBRARIES,
};
