//! Follows `clLinkProgram`, whose callback may get the program, and use it, before the call returns.

use std::ffi::c_char;
use std::sync::{Arc, Once};

use bbprof_protocol::BuildInput;

use super::driver::*;
use super::programs::{self, AppProgram, unseen};
use crate::core::guard;

type Notify = unsafe extern "C" fn(Program, Raw);

struct Link {
    on: Vec<Device>,
    options: String,
    parts: Vec<(Program, Option<Arc<AppProgram>>)>,
    recorded: Once,
    /// The application's callback, and the address of its data.
    callback: (Option<Notify>, usize),
}

impl Link {
    fn record(&self, program: Program) {
        let input = |device| {
            let part = |(part, known): &(_, Option<Arc<_>>)| {
                programs::link_input(*part, known.as_ref().ok_or_else(unseen)?, device)
            };
            let parts = self.parts.iter().map(part).collect::<Result<_, _>>()?;
            Ok(BuildInput::Link { parts, options: self.options.clone() })
        };
        self.recorded.call_once(|| programs::add_linked(program, &self.on, &self.options, input));
    }
}

unsafe extern "C" fn linked(program: Program, link: Raw) {
    // SAFETY: this is the reference that `link` gave away, and a driver calls back once.
    unsafe {
        let link = Arc::from_raw(link.cast::<Link>());
        link.record(program);
        link.callback.0.inspect(|notify| notify(program, link.callback.1 as Raw));
    }
}

pub(super) unsafe extern "C" fn link(
    context: Context,
    count: u32,
    on: *const Device,
    options: *const c_char,
    inputs: u32,
    parts: *const Program,
    mut notify: Raw,
    mut data: Raw,
    status: *mut Status,
) -> Program {
    // SAFETY: these are the application's arguments. Our callback has the type of its own.
    unsafe {
        let link = guard(|| {
            let parts = array(parts, inputs as usize).iter();
            Arc::new(Link {
                on: array(on, count as usize).into(),
                options: string(options),
                parts: parts.map(|&part| (part, programs::find(part))).collect(),
                recorded: Once::new(),
                callback: (std::mem::transmute::<Raw, Option<Notify>>(notify), data as usize),
            })
        });
        if let Some(link) = link.clone().filter(|_| !notify.is_null()) {
            (notify, data) = (linked as Raw, Arc::into_raw(link).cast_mut().cast());
        }
        let program =
            clLinkProgram(context, count, on, options, inputs, parts, notify, data, status);
        link.inspect(|link| link.record(program));
        program
    }
}
