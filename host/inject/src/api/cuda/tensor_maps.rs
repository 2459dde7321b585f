//! The tensor maps that the application encodes. They are opaque, so each is known by its bytes.

use std::ffi::c_int;
use std::sync::Mutex;

use bbprof_protocol::{ModuleKey, TensorMap};
use rustc_hash::FxHashMap;

use crate::core::{PerProcess, lock, report};

/// `CUtensorMap`
pub(super) type Encoded = [u8; 128];

/// Some applications encode a map for each launch, so only twice this many are kept.
const GENERATION: usize = 1 << 14;

/// The bytes of each map's box: of the maps that were seen lately, and of those before.
static BOXES: PerProcess<Mutex<[FxHashMap<Encoded, u64>; 2]>> = PerProcess::new();

pub(super) fn remember(map: &Encoded, bytes: u64) {
    let [newer, older] = &mut *lock(BOXES.get());
    if newer.len() == GENERATION {
        *older = std::mem::take(newer);
    }
    newer.insert(*map, bytes);
}

pub(super) fn box_of(map: &Encoded) -> Option<u64> {
    let found = lock(BOXES.get()).iter().find_map(|known| known.get(map).copied());
    found.inspect(|&bytes| remember(map, bytes))
}

/// The bytes of a box of `sizes` with elements of a `CUtensorMapDataType`, which are `strides` apart
/// in all but the first dimension.
pub(super) fn box_bytes(data_type: c_int, sizes: &[u32], strides: &[u32]) -> Option<u64> {
    const ELEMENT_BYTES: [u64; 13] = [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4];
    let strides = [1].iter().chain(strides.iter().skip(1));
    let elements =
        sizes.iter().zip(strides).map(|(size, &stride)| u64::from(size.div_ceil(stride.max(1))));
    Some(ELEMENT_BYTES.get(data_type as usize)? * elements.product::<u64>())
}

/// The maps among the arguments of one kernel.
#[derive(Default)]
pub(super) struct TensorMaps {
    module: ModuleKey,
    places: Vec<TensorMap>,
    /// Their boxes at the last launch.
    reported: Mutex<Vec<Option<u64>>>,
}

impl TensorMaps {
    pub(super) fn of(module: ModuleKey, kernel: &str, all: &[TensorMap]) -> Self {
        let places = all.iter().filter(|map| map.kernel == kernel).cloned().collect();
        Self { module, places, reported: Mutex::default() }
    }

    /// Reports the boxes that a launch got.
    ///
    /// # Safety
    /// `arguments` is null, or the driver has accepted it as the address of each of the kernel's.
    pub(super) unsafe fn launched_with(&self, arguments: *const *const u8) {
        if self.places.is_empty() {
            return;
        }
        // SAFETY: by the caller, and each place lies within its parameter.
        let read = |map: &TensorMap| unsafe {
            (*arguments.add(map.parameter as usize))
                .add(map.offset as usize)
                .cast::<Encoded>()
                .read()
        };
        let boxes = Vec::from_iter(
            self.places.iter().map(|map| box_of(&(!arguments.is_null()).then(|| read(map))?)),
        );
        let mut reported = lock(&self.reported);
        if *reported != boxes {
            self.places
                .iter()
                .zip(&boxes)
                .for_each(|(map, &bytes)| report::tensor_box(self.module, map, bytes));
            *reported = boxes;
        }
    }
}
