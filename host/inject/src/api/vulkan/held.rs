//! Layouts and render passes, which an application may destroy once its pipeline is made. Ours comes later.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use ash::vk::{self, Handle, ObjectType};
use rustc_hash::FxHashMap;

use crate::core::lock;

pub(super) struct Holds {
    raw: Arc<ash::Device>,
    all: Mutex<FxHashMap<(ObjectType, u64), Weak<Held>>>,
}

/// The object lasts as long as this does, unless it is lost.
pub(super) struct Held {
    raw: Arc<ash::Device>,
    object: (ObjectType, u64),
    /// Whether the application has destroyed it, and we have not.
    is_left: AtomicBool,
    is_lost: AtomicBool,
}

impl Holds {
    pub(super) fn new(raw: Arc<ash::Device>) -> Self {
        Self { raw, all: Mutex::default() }
    }

    pub(super) fn hold<H: Handle>(&self, handle: H) -> Arc<Held> {
        let (object, mut all) = ((H::TYPE, handle.as_raw()), lock(&self.all));
        let known = all.entry(object).or_default();
        known.upgrade().unwrap_or_else(|| {
            let new = Arc::new(Held {
                raw: self.raw.clone(),
                object,
                is_left: false.into(),
                is_lost: false.into(),
            });
            *known = Arc::downgrade(&new);
            new
        })
    }

    /// Says whether the caller is to destroy it now. An allocator may be gone later.
    pub(super) fn release<H: Handle>(&self, handle: H, has_allocator: bool) -> bool {
        let known = lock(&self.all).remove(&(H::TYPE, handle.as_raw()));
        let Some(own) = known.and_then(|own| own.upgrade()) else { return true };
        if has_allocator { &own.is_lost } else { &own.is_left }.store(true, Relaxed);
        has_allocator
    }
}

impl Held {
    pub(super) fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (raw, (kind, handle)) = (&self.raw, self.object);
        unsafe {
            match kind {
                _ if !self.is_left.load(Relaxed) => {}
                ObjectType::PIPELINE_LAYOUT => {
                    raw.destroy_pipeline_layout(vk::PipelineLayout::from_raw(handle), None)
                }
                ObjectType::RENDER_PASS => {
                    raw.destroy_render_pass(vk::RenderPass::from_raw(handle), None)
                }
                _ => raw
                    .destroy_descriptor_set_layout(vk::DescriptorSetLayout::from_raw(handle), None),
            }
        }
    }
}
