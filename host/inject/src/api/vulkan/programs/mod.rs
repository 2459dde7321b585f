//! A pipeline or a shader object, and its copies with counters.

mod pipelines;
mod shader_objects;

use std::sync::{Arc, Mutex};

use ash::prelude::VkResult;
use ash::vk::{self, Handle, ObjectType};
use bbprof_protocol::{Reason, SkipCode};
use rustc_hash::FxHashMap;

use super::arena::Arena;
use super::device::Device;
use super::held::Held;
use super::shaders::{Code, Module, Shader, Stage};
use crate::core::lock;

/// Each set of debug labels gets a copy, so that its counts stay apart. Past so many, they share one.
const MOST_COPIES: usize = 16;

/// What makes one again, without its code. Its pointers lead into the arena.
enum Info {
    Compute(vk::ComputePipelineCreateInfo<'static>),
    Graphics(
        vk::GraphicsPipelineCreateInfo<'static>,
        Vec<vk::PipelineShaderStageCreateInfo<'static>>,
    ),
    Object(vk::ShaderCreateInfoEXT<'static>),
}

/// What was kept of a call that made a program.
#[derive(Default)]
pub(super) struct Parts {
    pub(super) arena: Arena,
    pub(super) shaders: Vec<Shader>,
    pub(super) libraries: Vec<Arc<Program>>,
    pub(super) held: Vec<Arc<Held>>,
    /// Whether others are linked with it, whose copies then need one of it, with counters or without.
    pub(super) is_linked: bool,
    /// Whether the arena has pointers to structures that end with the call.
    pub(super) borrows: bool,
    pub(super) refusal: Option<Reason>,
}

pub(super) struct Program {
    info: Info,
    pub(super) parts: Parts,
    pub(super) label: Mutex<Option<String>>,
    variants: Mutex<Vec<(Vec<String>, Arc<Variant>)>>,
}

// SAFETY: nothing writes through the pointers once it is made.
unsafe impl Send for Program {}
// SAFETY: likewise.
unsafe impl Sync for Program {}

/// What to bind for a program, and what then runs.
pub(super) struct Variant {
    /// Without one, the original is bound.
    pub(super) copy: Option<Counted>,
    pub(super) stages: Vec<Stage>,
}

/// An object of ours.
pub(super) struct Counted {
    pub(super) handle: u64,
    device: Arc<ash::Device>,
    /// Unless it is a pipeline.
    destroy_object: Option<vk::PFN_vkDestroyShaderEXT>,
    _libraries: Vec<Arc<Variant>>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        unsafe {
            match self.destroy_object {
                Some(destroy) => {
                    destroy(self.device.handle(), Handle::from_raw(self.handle), std::ptr::null())
                }
                None => self.device.destroy_pipeline(Handle::from_raw(self.handle), None),
            }
        }
    }
}

/// Those of one device, and its shader modules.
#[derive(Default)]
pub(super) struct Programs {
    pub(super) modules: Mutex<FxHashMap<vk::ShaderModule, Arc<Module>>>,
    all: Mutex<FxHashMap<(ObjectType, u64), Arc<Program>>>,
}

impl Programs {
    pub(super) fn find<H: Handle>(&self, handle: H) -> Option<Arc<Program>> {
        lock(&self.all).get(&(H::TYPE, handle.as_raw())).cloned()
    }

    pub(super) fn forget<H: Handle>(&self, handle: H) {
        let known = lock(&self.all).remove(&(H::TYPE, handle.as_raw()));
        drop(known);
    }

    pub(super) fn clear(&self) {
        lock(&self.all).clear();
    }

    /// Gives an object its debug name.
    pub(super) fn name(&self, kind: ObjectType, handle: u64, name: Option<String>) {
        let name = name.filter(|own| !own.is_empty());
        if kind == ObjectType::SHADER_MODULE {
            lock(&self.modules)
                .get(&vk::ShaderModule::from_raw(handle))
                .inspect(|own| *lock(&own.label) = name);
        } else {
            lock(&self.all).get(&(kind, handle)).inspect(|own| *lock(&own.label) = name);
        }
    }

    /// Call this before the call that made `handle` returns.
    fn add<H: Handle>(&self, device: &Device, handle: H, info: Info, mut parts: Parts) {
        let failure =
            parts.arena.close().err().map(|error| SkipCode::Internal.because(error.to_string()));
        let lack = parts.shaders.iter().find_map(Shader::lacks_code).cloned();
        parts.refusal = parts.refusal.or(failure).or(lack);
        let program =
            Arc::new(Program { info, parts, label: Mutex::default(), variants: Mutex::default() });
        if program.parts.borrows {
            program.variant(device, &[]);
        }
        let replaced = lock(&self.all).insert((H::TYPE, handle.as_raw()), program);
        drop(replaced);
    }
}

impl Program {
    pub(super) fn is_shader_object(&self) -> bool {
        matches!(self.info, Info::Object(_))
    }

    pub(super) fn variant(&self, device: &Device, labels: &[String]) -> Arc<Variant> {
        self.variant_named(device, labels, None)
    }

    /// `outer` is the debug name of the pipeline that links it.
    fn variant_named(
        &self,
        device: &Device,
        labels: &[String],
        outer: Option<&String>,
    ) -> Arc<Variant> {
        let mut all = lock(&self.variants);
        let find =
            |labels: &[String]| all.iter().find(|own| own.0 == labels).map(|own| own.1.clone());
        let is_full = self.parts.borrows || all.len() >= MOST_COPIES;
        let labels = if is_full && find(labels).is_none() { &[] } else { labels };
        find(labels).unwrap_or_else(|| {
            let new =
                Arc::new(self.make(device, labels, lock(&self.label).clone().or(outer.cloned())));
            all.push((labels.into(), new.clone()));
            new
        })
    }

    fn make(&self, device: &Device, labels: &[String], label: Option<String>) -> Variant {
        let Parts { shaders, libraries, held, is_linked, refusal, .. } = &self.parts;
        let libraries = Vec::from_iter(
            libraries.iter().map(|own| own.variant_named(device, labels, label.as_ref())),
        );
        let (mut stages, code): (Vec<_>, Vec<_>) =
            shaders.iter().map(|own| own.counted(device, label.clone(), labels)).unzip();
        stages.extend(libraries.iter().flat_map(|own| own.stages.iter().cloned()));
        if !is_linked && stages.iter().all(|own| own.slot.is_none()) {
            return Variant { copy: None, stages };
        }
        let handles = libraries
            .iter()
            .map(|own| own.copy.as_ref().map(|copy| vk::Pipeline::from_raw(copy.handle)));
        let made = match (refusal, handles.collect::<Option<Vec<_>>>()) {
            (Some(reason), _) => Err(reason.clone()),
            (_, None) => Err(SkipCode::UnknownBinary
                .because("a library of its pipeline could not be made again")),
            _ if held.iter().any(|own| own.is_lost()) => {
                Err(SkipCode::Unseen.because("its layout was destroyed before its first launch"))
            }
            (_, Some(handles)) => self.create(device, &code, &handles).map_err(|status| {
                SkipCode::DriverRefused.because(format!(
                    "the driver refused it with counters (Vulkan error {})",
                    status.as_raw()
                ))
            }),
        };
        match made {
            Ok(handle) => {
                let copy = Counted {
                    handle,
                    device: device.raw.clone(),
                    destroy_object: self
                        .is_shader_object()
                        .then_some(device.objects.destroy_shader_ext),
                    _libraries: libraries,
                };
                Variant { copy: Some(copy), stages }
            }
            Err(reason) => Variant {
                copy: None,
                stages: stages.iter().map(|own| own.without_counts(&reason)).collect(),
            },
        }
    }

    fn create(&self, device: &Device, code: &[Code], libraries: &[vk::Pipeline]) -> VkResult<u64> {
        let shaders = &self.parts.shaders;
        unsafe {
            match &self.info {
                Info::Compute(info) => pipelines::create_compute(device, *info, shaders, code),
                Info::Graphics(info, stages) => {
                    pipelines::create_graphics(device, (*info, stages), shaders, code, libraries)
                }
                Info::Object(info) => shader_objects::create(device, *info, shaders, code),
            }
        }
    }
}
