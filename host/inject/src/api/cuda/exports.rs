//! The driver functions that we stand in for, and the three ways that an application finds them:
//! by linking, by `dlsym`, and by `cuGetProcAddress`.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "the macro has the one comment for all hooks"
)]

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::ptr::null as no_arguments;
use std::slice;

use bbprof_driver::cuda::copies::{BatchedCopy, Copy2d, Copy3d};
use bbprof_driver::cuda::function_attribute::REGISTERS;
use bbprof_driver::cuda::{Handle, KernelNode, STACK_SIZE, Status, out};

use super::copies::{self, End, Moved};
use super::counted_module::Kind;
use super::driver::{self, CUDA};
use super::graphs::{self, NodeParameters, Task};
use super::image::{self, Image, Part};
use super::jit::Jit;
use super::launches::{self, Arguments, Call, Config, DeviceLaunch, stream};
use super::tensor_maps::{self, Encoded};
use super::units::{self, substitute};
use super::{context, functions, originals};
use crate::api::offload;
use crate::core::capture::{self, Switch};
use crate::core::lookup::{Address, Hooks, Symbol};
use crate::core::{client, guard};

const LEGACY: Handle = Handle::LEGACY_STREAM;
const OWN: Handle = Handle::PER_THREAD_STREAM;

pub(crate) const HOOKS: Hooks = Hooks {
    has: |name| name.to_bytes().starts_with(b"cu") && find(name).is_some(),
    wrap: |name, real| {
        find(name).filter(|hook| hook.real.offer(real)).map_or(real, |hook| (hook.address)())
    },
    libraries: driver::LIBRARIES,
};

struct Hook {
    real: &'static Symbol,
    /// A version of CUDA for which `cuGetProcAddress` gives this very function.
    version: c_int,
    address: fn() -> Address,
}

fn find(name: &CStr) -> Option<&'static Hook> {
    TABLE.iter().find(|hook| hook.real.name() == name)
}

/// Replaces what `cuGetProcAddress` found for `name` with our hook for the same function. The
/// driver is asked which that is, so a signature that a later CUDA adds is passed on untouched.
unsafe fn intercept(name: *const c_char, found: *mut Address) {
    const LEGACY_STREAMS: u64 = 1;
    const PER_THREAD_STREAMS: u64 = 2;
    let (name, real) = unsafe { (CStr::from_ptr(name), *found) };
    let is_real = |hook: &&Hook| {
        let Some(suffix) = hook.real.name().to_bytes().strip_prefix(name.to_bytes()) else {
            return false;
        };
        let flags = if suffix.ends_with(b"_ptsz") || suffix.ends_with(b"_ptds") {
            PER_THREAD_STREAMS
        } else {
            LEGACY_STREAMS
        };
        let ask =
            |address| unsafe { CUDA.cuGetProcAddress(name.as_ptr(), address, hook.version, flags) };
        suffix.first().is_none_or(|&next| next == b'_') && out(ask) == Ok(real)
    };
    if let Some(hook) = TABLE.iter().find(is_real).filter(|_| !real.is_null()) {
        unsafe { *found = (hook.address)() };
    }
}

/// The application's array of so many handles, which may be null.
unsafe fn handles<'a>(start: *mut Handle, count: c_uint) -> &'a mut [Handle] {
    if start.is_null() {
        &mut []
    } else {
        unsafe { slice::from_raw_parts_mut(start, count as usize) }
    }
}

fn original(code: Handle) -> Handle {
    guard(|| units::original(code)).unwrap_or(code)
}

fn in_context() -> Kind {
    Kind::Module(driver::owner(Handle::NULL))
}

/// Does `after` if the call that gave `status` succeeded.
fn then(status: Status, after: impl FnOnce()) -> Status {
    if status == Status::SUCCESS {
        guard(after);
    }
    status
}

/// Each entry lists functions of one signature, with their version and with what the null stream
/// means to them. In its body, `real` is the driver's function and `null` is that stream.
macro_rules! hooks {
    ($real:ident, $null:ident; $($($name:ident $version:literal $($default:ident)?),+: $parameters:tt $body:block)*) => {
        $($(hooks!(@one $real, $null, $name, ($($default)?), $parameters, $body);)+)*
        static TABLE: &[Hook] = &[$($(
            Hook { real: &$name::REAL, version: $version, address: || $name::$name as Address },
        )+)*];
    };
    (@one $real:ident, $null:ident, $name:ident, ($($default:ident)?), ($($argument:ident: $ty:ty),*), $body:block) => {
        #[allow(non_snake_case)]
        mod $name {
            use super::*;

            pub(super) static REAL: Symbol = Symbol::new(concat!(stringify!($name), "\0"), driver::LIBRARIES);

            #[unsafe(no_mangle)]
            pub(super) unsafe extern "C" fn $name($($argument: $ty),*) -> Status {
                $(let $null = $default;)?
                // SAFETY: the signature is that of `cuda.h`. Pointers are followed only where the
                // driver has accepted them, or would follow them itself.
                unsafe {
                    let Some($real) = REAL.get::<unsafe extern "C" fn($($ty),*) -> Status>() else {
                        return Status::NOT_FOUND;
                    };
                    if client::is_asked() { $body } else { $real($($argument),*) }
                }
            }
        }
    };
}

hooks! {
    real, null;

    cuGetProcAddress 11030: (name: *const c_char, found: *mut Address, version: c_int, flags: u64) {
        then(real(name, found, version, flags), || intercept(name, found))
    }
    cuGetProcAddress_v2 12000: (name: *const c_char, found: *mut Address, version: c_int, flags: u64, why: Address) {
        then(real(name, found, version, flags, why), || intercept(name, found))
    }

    cuModuleLoad 2000: (module: *mut Handle, path: *const c_char) {
        then(real(module, path), || units::loaded(*module, in_context(), Image::in_file(path, Jit::default())))
    }
    cuModuleLoadData 2000, cuModuleLoadFatBinary 2000: (module: *mut Handle, image: *const u8) {
        then(real(module, image), || units::loaded(*module, in_context(), Image::at(image, false, Jit::default())))
    }
    cuModuleLoadDataEx 2010: (module: *mut Handle, image: *const u8, count: c_uint, options: *const c_int, values: *const usize) {
        let (jit, status) = (Jit::read(count, options, values), real(module, image, count, options, values));
        then(status, || units::loaded(*module, in_context(), Image::at(image, false, jit)))
    }
    cuLibraryLoadData 12000: (
        library: *mut Handle, image: *const u8, jit: *const c_int, jit_values: *const usize, jit_count: c_uint,
        options: *const c_int, values: *const usize, count: c_uint
    ) {
        const BINARY_IS_PRESERVED: c_int = 1;
        let kept = Jit::read(jit_count, jit, jit_values);
        then(real(library, image, jit, jit_values, jit_count, options, values, count), || {
            // cuBLAS gives options without values.
            let has_value = |at| !values.is_null() && *values.add(at) != 0;
            let preserves = |at| has_value(at) && *options.add(at) == BINARY_IS_PRESERVED;
            units::loaded(*library, Kind::Library, Image::at(image, (0..count as usize).any(preserves), kept));
        })
    }
    cuLibraryLoadFromFile 12000: (
        library: *mut Handle, path: *const c_char, jit: *const c_int, jit_values: *const usize, jit_count: c_uint,
        options: Address, values: Address, count: c_uint
    ) {
        let kept = Jit::read(jit_count, jit, jit_values);
        let status = real(library, path, jit, jit_values, jit_count, options, values, count);
        then(status, || units::loaded(*library, Kind::Library, Image::in_file(path, kept)))
    }
    cuModuleUnload 2000, cuLibraryUnload 12000: (code: Handle) {
        units::unload(code, context::retire, functions::forget_unloaded, |original| real(original))
    }

    cuLinkCreate 5050, cuLinkCreate_v2 6050: (count: c_uint, options: *const c_int, values: *const usize, link: *mut Handle) {
        let jit = Jit::read(count, options, values);
        then(real(count, options, values, link), || image::begin_link(*link, jit))
    }
    cuLinkAddData 5050, cuLinkAddData_v2 6050: (
        link: Handle, kind: c_int, data: *const u8, size: usize, name: Address, count: c_uint,
        options: *const c_int, values: *const usize
    ) {
        let jit = Jit::read(count, options, values);
        then(real(link, kind, data, size, name, count, options, values), || {
            image::add_to_link(link, Part { kind, bytes: slice::from_raw_parts(data, size).to_vec().into(), jit });
        })
    }
    cuLinkAddFile 5050, cuLinkAddFile_v2 6050: (
        link: Handle, kind: c_int, path: *const c_char, count: c_uint, options: *const c_int, values: *const usize
    ) {
        let jit = Jit::read(count, options, values);
        then(real(link, kind, path, count, options, values), || image::add_to_link(link, Part::in_file(kind, path, jit)))
    }
    cuLinkComplete 5050: (link: Handle, cubin: *mut *const u8, size: *mut usize) {
        then(real(link, cubin, size), || cubin.as_ref().into_iter().for_each(|&cubin| image::complete_link(link, cubin)))
    }
    cuLinkDestroy 5050: (link: Handle) {
        guard(|| image::drop_link(link));
        real(link)
    }

    cuModuleGetFunction 2000, cuLibraryGetKernel 12000: (function: *mut Handle, code: Handle, name: *const c_char) {
        then(real(function, functions::source_of(code, name), name), || functions::handed_out(*function, code, name))
    }
    cuKernelGetFunction 12000: (function: *mut Handle, kernel: Handle) {
        then(real(function, kernel), || functions::same(*function, kernel))
    }
    cuLibraryGetModule 12000: (module: *mut Handle, library: Handle) {
        then(real(module, substitute(library)), || units::alias(*module, library))
    }
    cuModuleGetGlobal_v2 3020, cuLibraryGetGlobal 12000, cuLibraryGetManaged 12000: (
        address: Address, size: Address, code: Handle, name: Address
    ) {
        real(address, size, substitute(code), name)
    }
    cuModuleGetTexRef 2000, cuModuleGetSurfRef 3000, cuLibraryGetUnifiedFunction 12000: (
        found: Address, code: Handle, name: Address
    ) {
        real(found, substitute(code), name)
    }
    cuModuleGetFunctionCount 12040: (count: Address, module: Handle) {
        real(count, original(module))
    }
    cuModuleEnumerateFunctions 12040: (found: *mut Handle, room: c_uint, code: Handle) {
        then(real(found, room, original(code)), || functions::substitute_among(handles(found, room), code, false))
    }
    cuLibraryEnumerateKernels 12040: (found: *mut Handle, room: c_uint, code: Handle) {
        then(real(found, room, code), || functions::substitute_among(handles(found, room), code, true))
    }
    cuFuncGetModule 11000: (module: *mut Handle, function: Handle) {
        then(real(module, function), || *module = functions::held_module(function, *module))
    }
    cuKernelGetLibrary 12050: (library: *mut Handle, kernel: Handle) {
        then(real(library, kernel), || *library = units::original(*library))
    }
    // Runtimes size their launches by this, so it must not show the counters.
    cuFuncGetAttribute 2020: (value: *mut c_int, attribute: c_int, function: Handle) {
        then(real(value, attribute, function), || keep_registers(&mut *value, attribute, function))
    }
    cuOccupancyMaxPotentialBlockSize 6050: (
        blocks: Address, threads: Address, function: Handle, shared: Address, bytes: usize, limit: c_int
    ) {
        let sized_by = guard(|| functions::original_of_region(function)).flatten().unwrap_or(function);
        real(blocks, threads, sized_by, shared, bytes, limit)
    }
    cuKernelGetAttribute 12000: (value: *mut c_int, attribute: c_int, kernel: Handle, device: c_int) {
        then(real(value, attribute, kernel, device), || keep_registers(&mut *value, attribute, kernel))
    }
    cuFuncSetAttribute 9000: (function: Handle, attribute: c_int, value: c_int) {
        then(real(function, attribute, value), || originals::repeat(function, |other| real(other, attribute, value)))
    }
    cuFuncSetCacheConfig 3000: (function: Handle, choice: c_int) {
        then(real(function, choice), || originals::repeat(function, |other| real(other, choice)))
    }
    cuKernelSetAttribute 12000: (attribute: c_int, value: c_int, kernel: Handle, device: c_int) {
        let set = |kernel| real(attribute, value, kernel, device);
        then(set(kernel), || originals::repeat(kernel, set))
    }
    cuKernelSetCacheConfig 12000: (kernel: Handle, choice: c_int, device: c_int) {
        then(real(kernel, choice, device), || originals::repeat(kernel, |other| real(other, choice, device)))
    }

    cuProfilerStart 4000: () {
        then(real(), || capture::switch(Switch::Cuda, true))
    }
    cuProfilerStop 4000: () {
        then(real(), || capture::switch(Switch::Cuda, false))
    }

    cuLaunchKernel 4000 LEGACY, cuLaunchKernel_ptsz 7000 OWN: (
        function: Handle, x: c_uint, y: c_uint, z: c_uint, width: c_uint, height: c_uint, depth: c_uint,
        shared: c_uint, on: Handle, arguments: Arguments, extra: Address
    ) {
        let call = Call::Any(&mut |function| real(function, x, y, z, width, height, depth, shared, on, arguments, extra));
        launches::kernel(function, ([x, y, z, width, height, depth], shared), stream(on, null), arguments, call)
    }
    cuLaunchCooperativeKernel 9000 LEGACY, cuLaunchCooperativeKernel_ptsz 9000 OWN: (
        function: Handle, x: c_uint, y: c_uint, z: c_uint, width: c_uint, height: c_uint, depth: c_uint,
        shared: c_uint, on: Handle, arguments: Arguments
    ) {
        let call = Call::Any(&mut |function| real(function, x, y, z, width, height, depth, shared, on, arguments));
        launches::kernel(function, ([x, y, z, width, height, depth], shared), stream(on, null), arguments, call)
    }
    cuLaunchKernelEx 11060 LEGACY, cuLaunchKernelEx_ptsz 11060 OWN: (
        config: *const Config, function: Handle, arguments: Arguments, extra: Address
    ) {
        let call = &mut |function| real(config, function, arguments, extra);
        let Some(config) = config.as_ref() else { return call(function) };
        launches::kernel(function, (config.sizes, config.shared_bytes), stream(config.stream, null), arguments, Call::Any(call))
    }
    cuLaunchCooperativeKernelMultiDevice 9000: (list: *const DeviceLaunch, count: c_uint, flags: c_uint) {
        let each = if list.is_null() { &[] } else { slice::from_raw_parts(list, count as usize) };
        launches::on_devices(each, &mut || real(list, count, flags))
    }
    // These take their block's size from earlier calls, so the device alone records it.
    cuLaunch 2000: (function: Handle) {
        launches::kernel(function, ([0; 6], 0), LEGACY, no_arguments(), Call::Fixed(&mut || real(function)))
    }
    cuLaunchGrid 2000: (function: Handle, x: c_int, y: c_int) {
        launches::kernel(function, ([0; 6], 0), LEGACY, no_arguments(), Call::Fixed(&mut || real(function, x, y)))
    }
    cuLaunchGridAsync 2000: (function: Handle, x: c_int, y: c_int, on: Handle) {
        launches::kernel(function, ([0; 6], 0), stream(on, LEGACY), no_arguments(), Call::Fixed(&mut || real(function, x, y, on)))
    }

    cuGraphInstantiate 10000, cuGraphInstantiate_v2 11000: (
        executable: *mut Handle, graph: Handle, failed: Address, log: Address, room: usize
    ) {
        then(real(executable, graph, failed, log, room), || graphs::instantiated(*executable, graph))
    }
    cuGraphInstantiateWithFlags 11040, cuGraphInstantiateWithParams 12000, cuGraphInstantiateWithParams_ptsz 12000: (
        executable: *mut Handle, graph: Handle, how: u64
    ) {
        then(real(executable, graph, how), || graphs::instantiated(*executable, graph))
    }
    cuGraphAddNode 12020: (node: *mut Handle, graph: Handle, after: Address, count: usize, given: *const NodeParameters) {
        then(real(node, graph, after, count, given), || graphs::added(*node, given))
    }
    cuGraphAddNode_v2 12030: (
        node: *mut Handle, graph: Handle, after: Address, edges: Address, count: usize, given: *const NodeParameters
    ) {
        then(real(node, graph, after, edges, count, given), || graphs::added(*node, given))
    }
    cuGraphExecUpdate 10020: (executable: Handle, graph: Handle, failed: Address, result: Address) {
        then(real(executable, graph, failed, result), || graphs::updated(executable, graph))
    }
    cuGraphExecUpdate_v2 12000: (executable: Handle, graph: Handle, result: Address) {
        then(real(executable, graph, result), || graphs::updated(executable, graph))
    }
    cuGraphExecNodeSetParams 12020: (executable: Handle, node: Handle, given: *const NodeParameters) {
        then(real(executable, node, given), || set_task(executable, node, Task::of(given)))
    }
    cuGraphExecKernelNodeSetParams 10010: (executable: Handle, node: Handle, given: *const u8) {
        then(real(executable, node, given), || set_task(executable, node, Task::short_kernel(given)))
    }
    cuGraphExecKernelNodeSetParams_v2 12000: (executable: Handle, node: Handle, given: *const KernelNode) {
        then(real(executable, node, given), || set_task(executable, node, Task::kernel(&*given)))
    }
    cuGraphExecMemcpyNodeSetParams 10020: (executable: Handle, node: Handle, given: *const Copy3d, within: Handle) {
        then(real(executable, node, given, within), || set_task(executable, node, Task::copy(&*given)))
    }
    cuGraphExecChildGraphNodeSetParams 11010: (executable: Handle, node: Handle, child: Handle) {
        then(real(executable, node, child), || set_task(executable, node, Task::child(child)))
    }
    cuGraphNodeSetEnabled 11060: (executable: Handle, node: Handle, is_enabled: c_uint) {
        let status = real(executable, node, is_enabled);
        then(status, || graphs::change_node(executable, node, |known| known.is_enabled = is_enabled != 0))
    }
    cuGraphExecDestroy 10000: (executable: Handle) {
        guard(|| graphs::destroyed(executable));
        real(executable)
    }
    cuGraphLaunch 10000 LEGACY, cuGraphLaunch_ptsz 10000 OWN: (executable: Handle, on: Handle) {
        graphs::launch(executable, stream(on, null), &mut || real(executable, on))
    }

    cuCtxDestroy 2000, cuCtxDestroy_v2 4000: (handle: Handle) {
        context::ending(handle, || real(handle), || true)
    }
    // It must be current, and stops being so only if this destroys it.
    cuCtxDetach 2000: (handle: Handle) {
        context::ending(handle, || real(handle), || CUDA.current_context() != handle)
    }
    cuGreenCtxDestroy 12040: (green: Handle) {
        context::green_ending(green, || real(green))
    }
    cuCtxSetLimit 3010: (limit: c_int, value: usize) {
        then(real(limit, value), || _ = (limit == STACK_SIZE).then(|| CUDA.keep_stack_enlarged()))
    }
    cuCtxGetLimit 3010: (value: *mut usize, limit: c_int) {
        then(real(value, limit), || _ = (limit == STACK_SIZE).then(|| *value = CUDA.stack_without_counters(*value)))
    }
    cuDevicePrimaryCtxRelease 7000, cuDevicePrimaryCtxRelease_v2 11000,
    cuDevicePrimaryCtxReset 7000, cuDevicePrimaryCtxReset_v2 11000: (device: c_int) {
        context::primary_ending(device, || real(device))
    }

    cuMemcpy 4000, cuMemcpy_ptds 7000: (to: u64, from: u64, bytes: usize) {
        then(real(to, from, bytes), || copies::record(End::At(to), End::At(from), bytes, None))
    }
    cuMemcpyHtoD_v2 3020, cuMemcpyHtoD_v2_ptds 7000: (to: u64, from: u64, bytes: usize) {
        offload::copying(|| then(real(to, from, bytes), || copies::record(End::Device, End::Host, bytes, None)))
    }
    cuMemcpyDtoH_v2 3020, cuMemcpyDtoH_v2_ptds 7000: (to: u64, from: u64, bytes: usize) {
        offload::copying(|| then(real(to, from, bytes), || copies::record(End::Host, End::Device, bytes, None)))
    }
    cuMemcpyAsync 4000 LEGACY, cuMemcpyAsync_ptsz 7000 OWN: (to: u64, from: u64, bytes: usize, on: Handle) {
        then(real(to, from, bytes, on), || copies::record(End::At(to), End::At(from), bytes, Some(stream(on, null))))
    }
    cuMemcpyHtoDAsync_v2 3020 LEGACY, cuMemcpyHtoDAsync_v2_ptsz 7000 OWN: (to: u64, from: u64, bytes: usize, on: Handle) {
        then(real(to, from, bytes, on), || copies::record(End::Device, End::Host, bytes, Some(stream(on, null))))
    }
    cuMemcpyDtoHAsync_v2 3020 LEGACY, cuMemcpyDtoHAsync_v2_ptsz 7000 OWN: (to: u64, from: u64, bytes: usize, on: Handle) {
        then(real(to, from, bytes, on), || copies::record(End::Host, End::Device, bytes, Some(stream(on, null))))
    }
    cuMemcpy2D_v2 3020, cuMemcpy2D_v2_ptds 7000,
    cuMemcpy2DUnaligned_v2 3020, cuMemcpy2DUnaligned_v2_ptds 7000: (copy: *const Copy2d) {
        then(real(copy), || Moved::by_region(&*copy).record(None))
    }
    cuMemcpy3D_v2 3020, cuMemcpy3D_v2_ptds 7000, cuMemcpy3DPeer 4000, cuMemcpy3DPeer_ptds 7000: (copy: *const Copy3d) {
        then(real(copy), || Moved::by_region(&*copy).record(None))
    }
    cuMemcpy2DAsync_v2 3020 LEGACY, cuMemcpy2DAsync_v2_ptsz 7000 OWN: (copy: *const Copy2d, on: Handle) {
        then(real(copy, on), || Moved::by_region(&*copy).record(Some(stream(on, null))))
    }
    cuMemcpy3DAsync_v2 3020 LEGACY, cuMemcpy3DAsync_v2_ptsz 7000 OWN,
    cuMemcpy3DPeerAsync 4000 LEGACY, cuMemcpy3DPeerAsync_ptsz 7000 OWN: (copy: *const Copy3d, on: Handle) {
        then(real(copy, on), || Moved::by_region(&*copy).record(Some(stream(on, null))))
    }
    cuMemcpyHtoA_v2 3020, cuMemcpyHtoA_v2_ptds 7000: (to: Handle, offset: usize, from: u64, bytes: usize) {
        then(real(to, offset, from, bytes), || copies::record(End::Device, End::Host, bytes, None))
    }
    cuMemcpyAtoH_v2 3020, cuMemcpyAtoH_v2_ptds 7000: (to: u64, from: Handle, offset: usize, bytes: usize) {
        then(real(to, from, offset, bytes), || copies::record(End::Host, End::Device, bytes, None))
    }
    cuMemcpyHtoAAsync_v2 3020 LEGACY, cuMemcpyHtoAAsync_v2_ptsz 7000 OWN: (
        to: Handle, offset: usize, from: u64, bytes: usize, on: Handle
    ) {
        then(real(to, offset, from, bytes, on), || copies::record(End::Device, End::Host, bytes, Some(stream(on, null))))
    }
    cuMemcpyAtoHAsync_v2 3020 LEGACY, cuMemcpyAtoHAsync_v2_ptsz 7000 OWN: (
        to: u64, from: Handle, offset: usize, bytes: usize, on: Handle
    ) {
        then(real(to, from, offset, bytes, on), || copies::record(End::Host, End::Device, bytes, Some(stream(on, null))))
    }
    cuMemcpyBatchAsync 12080 LEGACY, cuMemcpyBatchAsync_ptsz 12080 OWN: (
        to: *const u64, from: *const u64, sizes: *const usize, count: usize, hints: Address, starts: Address,
        hint_count: usize, failed: Address, on: Handle
    ) {
        let status = real(to, from, sizes, count, hints, starts, hint_count, failed, on);
        then(status, || Moved::by_batch(to, from, sizes, count).record(Some(stream(on, null))))
    }
    cuMemcpyBatchAsync_v2 13000 LEGACY, cuMemcpyBatchAsync_v2_ptsz 13000 OWN: (
        to: *const u64, from: *const u64, sizes: *const usize, count: usize, hints: Address, starts: Address,
        hint_count: usize, on: Handle
    ) {
        let status = real(to, from, sizes, count, hints, starts, hint_count, on);
        then(status, || Moved::by_batch(to, from, sizes, count).record(Some(stream(on, null))))
    }
    cuMemcpy3DBatchAsync 12080 LEGACY, cuMemcpy3DBatchAsync_ptsz 12080 OWN: (
        count: usize, list: *const BatchedCopy, failed: Address, flags: u64, on: Handle
    ) {
        then(real(count, list, failed, flags, on), || Moved::by_regions(list, count).record(Some(stream(on, null))))
    }
    cuMemcpy3DBatchAsync_v2 13000 LEGACY, cuMemcpy3DBatchAsync_v2_ptsz 13000 OWN: (
        count: usize, list: *const BatchedCopy, flags: u64, on: Handle
    ) {
        then(real(count, list, flags, on), || Moved::by_regions(list, count).record(Some(stream(on, null))))
    }

    cuTensorMapEncodeTiled 12000: (
        map: *mut Encoded, data_type: c_int, rank: c_uint, start: Address, whole: Address, pitches: Address,
        sizes: *const u32, strides: *const u32, interleave: c_int, swizzle: c_int, promotion: c_int, fill: c_int
    ) {
        let status = real(map, data_type, rank, start, whole, pitches, sizes, strides, interleave, swizzle, promotion, fill);
        then(status, || {
            let [sizes, strides] = [sizes, strides].map(|list| slice::from_raw_parts(list, rank as usize));
            let bytes = tensor_maps::box_bytes(data_type, sizes, strides).filter(|_| interleave == 0);
            bytes.into_iter().for_each(|bytes| tensor_maps::remember(&*map, bytes));
        })
    }
    cuTensorMapReplaceAddress 12000: (map: *mut Encoded, start: Address) {
        let bytes = guard(|| tensor_maps::box_of(map.as_ref()?)).flatten();
        then(real(map, start), || bytes.into_iter().for_each(|bytes| tensor_maps::remember(&*map, bytes)))
    }
}

fn set_task(executable: Handle, node: Handle, task: Task) {
    graphs::change_node(executable, node, |known| known.task = task);
}

fn keep_registers(value: &mut c_int, attribute: c_int, function: Handle) {
    let known = (attribute == REGISTERS).then(|| functions::known(function)).flatten();
    *value = known.and_then(|function| function.registers).unwrap_or(*value);
}
