//! Builds the module with counters that stands in for one of the application's.

use std::ffi::{CString, c_int};
use std::ptr;

use bbprof_driver::cuda::function_attribute::{MAX_THREADS, REGISTERS};
use bbprof_driver::cuda::input_kind::{FATBIN, PTX};
use bbprof_driver::cuda::{ErrorLog, Handle, JitOption, LinkInput, Status, out};
use bbprof_protocol::{
    BuildInput, Configuration, Device, ModuleKey, Prepared, Ptx, Reason, Reply, Request, SkipCode,
    TensorMap, TraceRoom,
};
use rustc_hash::FxHashMap;

use super::driver::{self, CUDA};
use super::image::{FATBIN_MAGIC, Image, Part};
use crate::api::offload;
use crate::core::client;
use crate::core::in_flight::{Activity, Slot};

pub(super) fn fault() -> Reason {
    SkipCode::Internal.because("bbprof failed on this module")
}

/// The two ways in which the driver holds code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A `CUmodule`, which belongs to this context.
    Module(Handle),
    /// A `CUlibrary`, which has variables of its own in each context.
    Library,
}

/// What is held to the registers of the original.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cap {
    /// Each kernel, to its own.
    Kernels,
    /// All functions, to those of the kernel that has fewest.
    Functions,
    None,
}

/// The variable that holds the counters of one PTX module.
pub(super) struct Variable {
    pub(super) module: ModuleKey,
    name: CString,
    pub(super) bytes: usize,
    pub(super) trace: Option<TraceRoom>,
}

pub(super) struct CountedModule {
    pub(super) handle: Handle,
    pub(super) kind: Kind,
    pub(super) variables: Vec<Variable>,
    /// Each counted kernel's module, and the registers that the original takes.
    pub(super) kernels: FxHashMap<String, (ModuleKey, c_int)>,
    /// The kernels that are taken from the original instead, and why.
    pub(super) excluded: FxHashMap<String, Reason>,
    pub(super) needs_more_stack: bool,
    /// Whether it may hold state that the original does not share.
    pub(super) has_variables: bool,
    pub(super) tensor_maps: Vec<TensorMap>,
}

impl Kind {
    /// One device of each architecture that may run such code, with the current one first.
    fn devices(self) -> Vec<c_int> {
        let mut devices = vec![driver::current_device()];
        for other in CUDA.devices().filter(|_| self == Self::Library) {
            if devices.iter().all(|&known| CUDA.architecture(known) != CUDA.architecture(other)) {
                devices.push(other);
            }
        }
        devices
    }

    /// An attribute of the kernel `name` of `code`. Asking makes the driver compile and load it.
    pub(super) fn attribute(
        self,
        code: Handle,
        name: &str,
        attribute: c_int,
        device: c_int,
    ) -> Result<c_int, Status> {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: `code` is a loaded module or library, as `self` says.
        unsafe {
            if self == Self::Library {
                let kernel = out(|kernel| CUDA.cuLibraryGetKernel(kernel, code, name.as_ptr()))?;
                return out(|value| CUDA.cuKernelGetAttribute(value, attribute, kernel, device));
            }
            let function = out(|found| CUDA.cuModuleGetFunction(found, code, name.as_ptr()))?;
            out(|value| CUDA.cuFuncGetAttribute(value, attribute, function))
        }
    }

    /// `image` is PTX with a NUL at its end, a cubin or a fatbin.
    unsafe fn load(
        self,
        image: *const u8,
        options: &[JitOption],
        log: &mut ErrorLog,
    ) -> Result<Handle, Status> {
        // SAFETY: by the caller.
        unsafe {
            match self {
                Self::Module(_) => CUDA.load_module(image, options, log),
                Self::Library => CUDA.load_library(image, options),
            }
        }
    }

    pub(super) fn unload(self, code: Handle) -> Status {
        // SAFETY: `code` is a module or library of ours, which nothing uses any more.
        unsafe {
            match self {
                Self::Module(_) => CUDA.cuModuleUnload(code),
                Self::Library => CUDA.cuLibraryUnload(code),
            }
        }
    }
}

fn refusal(status: Status, log: &ErrorLog) -> Reason {
    let line = log.text().lines().next().map_or(String::new(), |line| format!(": {line}"));
    let status = CUDA.explain(status);
    SkipCode::DriverRefused.because(format!(
        "the driver refused its PTX with counters ({status}{line}); a newer driver may take it"
    ))
}

/// The PTX of one part of an image, or why it has none.
type Unpacked = Result<Ptx, Reason>;

fn unpack(image: &Image, architecture: u32, others: &[u32]) -> Vec<Unpacked> {
    let unpack = |part: &Part| match client::ask(&Request::Unpack {
        image: part.bytes.to_vec(),
        architecture,
        others: others.into(),
    })? {
        Reply::Ptx(ptx) => Ok(Ptx { is_linked: image.is_linked, ..ptx }),
        _ => Err(fault()),
    };
    image.parts.iter().map(unpack).collect()
}

impl CountedModule {
    /// The counted module of `original`, or why its kernels are skipped.
    pub(super) fn build(
        original: Handle,
        kind: Kind,
        image: &Image,
        configuration: &Configuration,
    ) -> Result<Self, Reason> {
        if client::settings().time_only {
            client::wants(Vec::new())?;
        }
        if let Some(library) = &image.closed_library {
            return Err(SkipCode::ClosedLibrary.because(format!(
                "it belongs to {library}, whose licence restricts rewriting it"
            )));
        }
        if image.jit.binds_symbols() {
            return Err(SkipCode::UnsupportedCode
                .because("its module was loaded with CU_JIT_GLOBAL_SYMBOL_NAMES"));
        }
        let device = driver::current_device();
        let all = Vec::from_iter(kind.devices().into_iter().map(|one| CUDA.architecture(one)));
        let architecture = CUDA.architecture(device);
        let mut parts = unpack(image, architecture, &all[1..]);
        if let Some(Err(reason)) = parts.first().filter(|_| parts.iter().all(Result::is_err)) {
            let package = image.package().filter(|_| reason.code == SkipCode::NoPtx);
            return Err(package.map_or(reason.clone(), |package| {
                SkipCode::NoPtx.because(format!("{package} comes as machine code, with no PTX, so its own kernels are timed and not counted"))
            }));
        }
        client::wants(parts.iter().flatten().flat_map(|part| part.kernels.clone()).collect())?;
        for part in parts.iter_mut().flatten() {
            // A linker drops the kernels that nothing refers to.
            let registers = |name: &String| {
                Some((name.clone(), kind.attribute(original, name, REGISTERS, device).ok()? as u32))
            };
            part.registers = part.kernels.iter().filter_map(registers).collect();
        }
        let attempt =
            |cap| Self::attempt(original, kind, image, &parts, (architecture, configuration), cap);
        if !image.is_linked {
            return attempt(Cap::Kernels);
        }
        // A kernel cannot be held to fewer registers than a function that it calls, and an OpenMP
        // kernel calls much of libgomp.
        let mut kernels = parts.iter().flatten().flat_map(|part| &part.kernels);
        let is_openmp = parts.len() > 1 && kernels.any(|name| offload::is_region(name));
        if !is_openmp && let Ok(counted) = attempt(Cap::Kernels) {
            return Ok(counted);
        }
        attempt(Cap::Functions).or_else(|_| attempt(Cap::None))
    }

    fn attempt(
        original: Handle,
        kind: Kind,
        image: &Image,
        parts: &[Unpacked],
        (architecture, configuration): (u32, &Configuration),
        cap: Cap,
    ) -> Result<Self, Reason> {
        let (mut variables, mut inputs, mut rewritten) = (Vec::new(), Vec::new(), Vec::new());
        let (mut kernels, mut excluded) = (FxHashMap::default(), FxHashMap::default());
        let (mut is_deep, mut has_variables, mut tensor_maps) =
            (false, image.is_linked, Vec::new());
        for (given, part) in image.parts.iter().zip(parts) {
            let Ok(part) = part else {
                inputs.push(given.clone());
                continue;
            };
            let registers = if cap == Cap::Kernels { part.registers.clone() } else { Vec::new() };
            let input = BuildInput::Ptx(Ptx { registers, ..part.clone() });
            let prepared =
                client::prepare(input, Device::Cuda { architecture }, configuration.clone())?;
            let Prepared { module, mut code, counter_bytes, variable, needs_more_stack, .. } =
                prepared;
            excluded.extend(prepared.excluded);
            tensor_maps.extend(prepared.tensor_maps);
            has_variables |= prepared.has_variables;
            is_deep |= needs_more_stack;
            // Equal modules have only weak definitions, of which the linker would keep one set.
            if variables.iter().any(|known: &Variable| known.module == module) {
                continue;
            }
            let name = CString::new(variable.unwrap_or_default()).unwrap_or_default();
            variables.push(Variable {
                module,
                name,
                bytes: counter_bytes as usize,
                trace: prepared.trace,
            });
            kernels.extend(
                part.registers.iter().map(|(name, n)| (name.clone(), (module, *n as c_int))),
            );
            let kind = if code.starts_with(&FATBIN_MAGIC.to_le_bytes()) { FATBIN } else { PTX };
            code.extend((kind == PTX).then_some(0));
            rewritten.push(inputs.len());
            inputs.push(Part { kind, bytes: code.into(), jit: given.jit.clone() });
        }
        if is_deep {
            // With no room for more, the application keeps the stack that it has.
            let _ = CUDA.enlarge_stack();
        }
        let fewest = kernels.values().map(|&(_, registers)| registers.max(32) as usize).min();
        let (most, mut log) = (fewest.filter(|_| cap == Cap::Functions), ErrorLog::default());
        let mark = |variable: &Variable| Slot::of(Activity::Build(variable.module)).mark();
        let _marks = (Vec::from_iter(variables.iter().map(mark)), client::compiling());
        // SAFETY: each text ends in a NUL.
        let loaded = unsafe {
            match &inputs[..] {
                [text] if !image.is_linked => {
                    kind.load(text.bytes.as_ptr(), &image.jit.in_parallel(), &mut log)
                }
                _ => {
                    let inputs = inputs.iter().enumerate().map(|(at, part)| {
                        let is_ptx = part.kind == PTX || rewritten.contains(&at);
                        LinkInput {
                            kind: part.kind,
                            bytes: &part.bytes,
                            options: part.jit.within(most.filter(|_| is_ptx)),
                        }
                    });
                    CUDA.link(inputs, &image.jit.0, &mut log, |cubin| {
                        kind.load(cubin, &[], &mut ErrorLog::default())
                    })
                }
            }
        };
        let counted = Self {
            handle: loaded.map_err(|status| refusal(status, &log))?,
            kind,
            variables,
            kernels,
            excluded,
            needs_more_stack: is_deep,
            // Only Triton gives a configuration, and its variables are constant strings and tables.
            has_variables: has_variables && configuration.is_empty(),
            tensor_maps,
        };
        match counted.takes_all_launches_of(original) {
            Ok(true) => Ok(counted),
            failed => {
                kind.unload(counted.handle);
                Err(failed.map_or_else(
                    |status| refusal(status, &log),
                    |_| {
                        SkipCode::ResourceLimit
                            .because("with counters, it would take smaller blocks than without")
                    },
                ))
            }
        }
    }

    /// Once handles are given out there is no way back, so all that can fail has to fail here.
    fn takes_all_launches_of(&self, original: Handle) -> Result<bool, Status> {
        for (at, device) in self.kind.devices().into_iter().enumerate() {
            for name in self.kernels.keys().filter(|name| !self.excluded.contains_key(*name)) {
                let threads = |code| self.kind.attribute(code, name, MAX_THREADS, device);
                let needed = threads(original);
                // The original need not run on the other devices.
                if (at == 0 || needed.is_ok()) && threads(self.handle)? < needed? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Where `variable` is in the current context. A linker drops one that no code adds to.
    pub(super) fn address(&self, variable: &Variable) -> Result<Option<u64>, Status> {
        let (name, size) = (variable.name.as_ptr(), ptr::null_mut());
        // SAFETY: the counted module is loaded, and the size may be null.
        let found = out(|address| unsafe {
            match self.kind {
                Kind::Module(_) => CUDA.cuModuleGetGlobal_v2(address, size, self.handle, name),
                Kind::Library => CUDA.cuLibraryGetGlobal(address, size, self.handle, name),
            }
        });
        if found == Err(Status::NOT_FOUND) { Ok(None) } else { found.map(Some) }
    }
}
