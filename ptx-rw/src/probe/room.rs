//! Whether each kernel can take one more parameter.

use crate::Error;
use crate::edit::{Declaration, Module, Routine, Version};

/// The most bytes of a kernel's parameters, and the most from PTX 8.1 on, on sm_70 or newer.
const SMALL: u64 = 4352;
const LARGE: u64 = 32764;
const FIRST_LARGE: (Version, u32) = (Version { major: 8, minor: 1 }, 70);
/// The size and the alignment of the added parameter.
const POINTER: u64 = 8;

/// Refuses a module in which some kernel cannot.
pub(crate) fn check_room(module: &Module) -> Result<(), Error> {
    let is_large = module.version() >= FIRST_LARGE.0 && module.architecture() >= FIRST_LARGE.1;
    let limit = if is_large { LARGE } else { SMALL };
    for kernel in module.definitions().filter(|routine| routine.is_kernel) {
        let bytes = parameter_bytes(module, kernel);
        if bytes > (limit - POINTER) / POINTER * POINTER {
            let kernel = module.code[kernel.name].into();
            return Err(Error::NoRoomForArgument { kernel, bytes, limit });
        }
    }
    Ok(())
}

/// Textures, surfaces and samplers have no size, and take no room.
fn parameter_bytes(module: &Module, kernel: &Routine) -> u64 {
    let sized =
        Declaration::list(&module.code, kernel.parameters).filter(|p| p.element().is_some());
    sized.fold(0, |end: u64, parameter| {
        let start =
            end.checked_next_multiple_of(parameter.alignment().max(parameter.element_size()));
        start.zip(parameter.size()).map_or(u64::MAX, |(start, size)| start.saturating_add(size))
    })
}
