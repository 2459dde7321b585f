//! Modules, libraries and their kernels.

use std::ffi::{c_char, c_int, c_uint};

use super::links::{Options, read};
use super::pointers::{Address, In, Out};
use crate::driver::{
    DeviceId, Kernel, KernelId, LibraryId, MOST_SHARED_BYTES, ModuleId, Result, Status, fatbin,
    image,
};
use crate::error::stop;
use crate::program::Program;

// Values of `CUfunction_attribute`.
const MOST_THREADS: c_int = 0;
const STATIC_SHARED_BYTES: c_int = 1;
const LOCAL_BYTES: c_int = 3;
const REGISTERS: c_int = 4;
const MOST_DYNAMIC_SHARED: c_int = 8;

fn attribute(kernel: &Kernel, which: c_int) -> u32 {
    match which {
        MOST_THREADS => kernel.most_threads(),
        STATIC_SHARED_BYTES => kernel.static_shared_bytes(),
        REGISTERS => kernel.registers(),
        // Nothing is spilled here.
        LOCAL_BYTES => 0,
        MOST_DYNAMIC_SHARED => kernel.most_dynamic_shared,
        _ => stop(format!("the function attribute {which} is not known")),
    }
}

fn set_attribute(kernel: &mut Kernel, which: c_int, value: u32) -> Result<()> {
    if which != MOST_DYNAMIC_SHARED {
        stop(format!("the function attribute {which} cannot be set"));
    } else if value.saturating_add(kernel.static_shared_bytes()) > MOST_SHARED_BYTES {
        return Err(Status::InvalidValue);
    }
    kernel.most_dynamic_shared = value;
    Ok(())
}

fn compile(start: In<u8>, options: Options, architecture: u32) -> Result<Program> {
    let bytes = match start.terminated()? {
        text if text.starts_with(image::ELF) => {
            start.array(image::size_of_cubin(start.array(image::HEADER_BYTES)?))?
        }
        text if text.starts_with(&fatbin::MAGIC) => {
            start.array(fatbin::size(start.array(fatbin::HEADER_BYTES)?))?
        }
        text => text,
    };
    Ok(image::program(bytes, architecture).inspect_err(|error| options.log(error))?)
}

fn offer_variable((start, bytes): (u64, usize), address: Out<u64>, size: Out<usize>) {
    address.offer(start);
    size.offer(bytes);
}

entry_points! {
    driver, null;

    cuModuleLoad 2000: (module: Out<ModuleId>, path: In<u8>) {
        let program = image::program(&read(path)?, driver.current_architecture()?)?;
        module.set(driver.load_module(program)?)
    }
    cuModuleLoadData 2000, cuModuleLoadFatBinary 2000: (module: Out<ModuleId>, start: In<u8>) {
        let program = compile(start, Options::default(), driver.current_architecture()?)?;
        module.set(driver.load_module(program)?)
    }
    cuModuleLoadDataEx 2010: (module: Out<ModuleId>, start: In<u8>, count: c_uint, names: In<c_int>, values: In<Address>) {
        let program = compile(start, Options::new(count, names, values)?, driver.current_architecture()?)?;
        module.set(driver.load_module(program)?)
    }
    cuModuleUnload 2000: (module: ModuleId) {
        driver.unload_module(module)
    }
    cuModuleGetFunction 2000: (function: Out<KernelId>, module: ModuleId, name: In<u8>) {
        function.set(driver.function_named(module, &name.text()?)?)
    }
    cuModuleGetFunctionCount 12040: (count: Out<c_uint>, module: ModuleId) {
        count.set(driver.modules.at(module)?.kernels.len() as c_uint)
    }
    cuModuleEnumerateFunctions 12040: (functions: Out<KernelId>, room: c_uint, module: ModuleId) {
        functions.fill(room as usize, driver.modules.at(module)?.kernels.values().copied())
    }
    cuModuleGetGlobal_v2 3020: (address: Out<u64>, size: Out<usize>, module: ModuleId, name: In<u8>) {
        driver.variable_named(module, &name.text()?).map(|found| offer_variable(found, address, size))
    }

    cuLibraryLoadData 12000: (
        library: Out<LibraryId>, start: In<u8>, names: In<c_int>, values: In<Address>, count: c_uint,
        hints: Address, hint_values: Address, hint_count: c_uint
    ) {
        let program = compile(start, Options::new(count, names, values)?, driver.oldest_architecture()?)?;
        library.set(driver.load_library(program)?)
    }
    cuLibraryLoadFromFile 12000: (
        library: Out<LibraryId>, path: In<u8>, names: In<c_int>, values: In<Address>, count: c_uint,
        hints: Address, hint_values: Address, hint_count: c_uint
    ) {
        let options = Options::new(count, names, values)?;
        let program = image::program(&read(path)?, driver.oldest_architecture()?);
        library.set(driver.load_library(program.inspect_err(|error| options.log(error))?)?)
    }
    cuLibraryUnload 12000: (library: LibraryId) {
        driver.unload_library(library)
    }
    cuLibraryGetKernel 12000: (kernel: Out<KernelId>, library: LibraryId, name: In<u8>) {
        kernel.set(driver.kernel_named(library, &name.text()?)?)
    }
    cuLibraryGetKernelCount 12040: (count: Out<c_uint>, library: LibraryId) {
        count.set(driver.libraries.at(library)?.kernels.len() as c_uint)
    }
    cuLibraryEnumerateKernels 12040: (kernels: Out<KernelId>, room: c_uint, library: LibraryId) {
        kernels.fill(room as usize, driver.libraries.at(library)?.kernels.values().copied())
    }
    cuLibraryGetModule 12000: (module: Out<ModuleId>, library: LibraryId) {
        let context = driver.current()?;
        module.set(driver.module_of(library, context)?)
    }
    cuLibraryGetGlobal 12000: (address: Out<u64>, size: Out<usize>, library: LibraryId, name: In<u8>) {
        let context = driver.current()?;
        let module = driver.module_of(library, context)?;
        driver.variable_named(module, &name.text()?).map(|found| offer_variable(found, address, size))
    }

    cuFuncGetModule 11000: (module: Out<ModuleId>, function: KernelId) {
        module.set(driver.kernels.at(function)?.module()?)
    }
    cuFuncGetName 12030: (name: Out<*const c_char>, function: KernelId) {
        let function = driver.kernels.at(function)?;
        function.module().and_then(|_| name.set(function.function().name.as_ptr()))
    }
    cuFuncGetAttribute 2020: (value: Out<u32>, which: c_int, function: KernelId) {
        value.set(attribute(driver.kernels.at(function)?, which))
    }
    cuFuncSetAttribute 9000: (function: KernelId, which: c_int, value: u32) {
        set_attribute(driver.kernels.at(function)?, which, value)
    }

    cuKernelGetLibrary 12050: (library: Out<LibraryId>, kernel: KernelId) {
        library.set(driver.kernels.at(kernel)?.library()?)
    }
    cuKernelGetName 12030: (name: Out<*const c_char>, kernel: KernelId) {
        let kernel = driver.kernels.at(kernel)?;
        kernel.library().and_then(|_| name.set(kernel.function().name.as_ptr()))
    }
    cuKernelGetFunction 12000: (function: Out<KernelId>, kernel: KernelId) {
        let context = driver.current()?;
        function.set(driver.function_in(kernel, context)?)
    }
    cuKernelGetAttribute 12000: (value: Out<u32>, which: c_int, kernel: KernelId, device: DeviceId) {
        let kernel = driver.kernels.at(kernel)?.clone();
        kernel.library().and_then(|_| driver.check_target(&kernel.program, device))?;
        value.set(attribute(&kernel, which))
    }
    cuKernelSetAttribute 12000: (which: c_int, value: u32, kernel: KernelId, device: DeviceId) {
        set_attribute(driver.kernels.at(kernel)?, which, value)
    }
}
