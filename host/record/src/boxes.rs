//! The boxes of the tensor maps that launches got, which are the sizes of their copies.

use std::collections::BTreeMap;

use bbprof_counters::Listing;
use bbprof_protocol::{ModuleKey, TensorMap};

/// The bytes of each box, unless they are unknown or have differed between launches.
#[derive(Default)]
pub(crate) struct Boxes(BTreeMap<(ModuleKey, TensorMap), Option<u64>>);

fn for_library(map: &bbprof_pipeline::TensorMap) -> TensorMap {
    TensorMap { kernel: map.kernel.clone(), parameter: map.parameter, offset: map.offset }
}

/// What the library is to look at in each launch.
pub(crate) fn tensor_maps(listing: &Listing) -> Vec<TensorMap> {
    bbprof_pipeline::tensor_maps(listing).iter().map(for_library).collect()
}

impl Boxes {
    pub(crate) fn add(&mut self, seen: Vec<(ModuleKey, TensorMap, Option<u64>)>) {
        for (module, map, bytes) in seen {
            self.0.entry((module, map)).or_insert(bytes).take_if(|known| Some(*known) != bytes);
        }
    }

    pub(crate) fn size_copies(&self, module: ModuleKey, listing: &mut Listing) {
        bbprof_pipeline::size_tensor_copies(listing, |map| {
            *self.0.get(&(module, for_library(map)))?
        });
    }
}
