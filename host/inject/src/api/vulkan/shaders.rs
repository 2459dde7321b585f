//! One stage of a pipeline, or a shader object, and its code with counters.

use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use ash::vk;
use bbprof_protocol::{Outcome, Prepared, Reason, Reply, Request, ShaderInput, SkipCode};

use super::arena::array;
use super::device::Device;
use super::memory::Slot;
use crate::core::totals::Kernel;
use crate::core::{client, lock};

pub(super) struct Module {
    code: Vec<u8>,
    /// Its debug name.
    pub(super) label: Mutex<Option<String>>,
}

impl Module {
    pub(super) unsafe fn new(code: *const u8, bytes: usize) -> Arc<Self> {
        Arc::new(Self { code: unsafe { array(code, bytes) }.into(), label: Mutex::default() })
    }
}

pub(super) struct Shader {
    /// Or why its code is not known.
    module: Result<Arc<Module>, Reason>,
    pub(super) stage: vk::ShaderStageFlags,
    pub(super) entry_point: CString,
    constants: Vec<(u32, Vec<u8>)>,
    /// As in the rewriter's options.
    pub(super) early_tests: bool,
    pub(super) subgroup_size: Option<u32>,
    described: OnceLock<(Stage, Option<Arc<Prepared>>)>,
}

/// What a launch of a shader is recorded as.
#[derive(Clone)]
pub(super) struct Stage {
    pub(super) kernel: Arc<Kernel>,
    pub(super) group: Option<[u32; 3]>,
    /// Unless it runs without counters.
    pub(super) slot: Option<Arc<Slot>>,
    pub(super) has_run: Arc<AtomicBool>,
}

impl Stage {
    pub(super) fn skipped(name: &str, reason: &Reason) -> Self {
        Self {
            kernel: Kernel::skipped(name, reason),
            group: None,
            slot: None,
            has_run: Arc::default(),
        }
    }

    /// It keeps a reason that it has already.
    pub(super) fn without_counts(&self, reason: &Reason) -> Self {
        match self.kernel.outcome {
            Outcome::Skipped(_) => self.clone(),
            Outcome::Counted(_) => {
                Self { kernel: self.kernel.without_counts(reason), slot: None, ..self.clone() }
            }
        }
    }
}

/// A shader as the driver is to get it.
pub(super) struct Code {
    pub(super) words: Vec<u32>,
    entries: Vec<vk::SpecializationMapEntry>,
    data: Vec<u8>,
}

impl Code {
    pub(super) fn specialisation(&self) -> vk::SpecializationInfo<'_> {
        vk::SpecializationInfo::default().map_entries(&self.entries).data(&self.data)
    }
}

impl Shader {
    pub(super) unsafe fn new(
        module: Result<Arc<Module>, Reason>,
        stage: vk::ShaderStageFlags,
        entry_point: *const c_char,
        specialisation: *const vk::SpecializationInfo,
    ) -> Self {
        unsafe {
            let own = specialisation.as_ref().copied().unwrap_or_default();
            let (data, entries) = (
                array(own.p_data.cast::<u8>(), own.data_size),
                array(own.p_map_entries, own.map_entry_count),
            );
            let value = |entry: &vk::SpecializationMapEntry| {
                Some((
                    entry.constant_id,
                    data.get(entry.offset as usize..)?.get(..entry.size)?.to_vec(),
                ))
            };
            Self {
                module,
                stage,
                entry_point: entry_point.as_ref().map_or(c"main", |own| CStr::from_ptr(own)).into(),
                constants: entries.iter().filter_map(value).collect(),
                early_tests: false,
                subgroup_size: None,
                described: OnceLock::new(),
            }
        }
    }

    /// `label` is that of its pipeline. This is asked at the first launch, when debug names have been given.
    fn describe(&self, device: &Device, label: Option<String>) -> (Stage, Option<Arc<Prepared>>) {
        let abilities = device.abilities.clone();
        let own = self.module.clone().and_then(|_| abilities.clone()?.for_stage(self.stage));
        let shader = ShaderInput {
            code: self.module.as_ref().map(|own| own.code.clone()).unwrap_or_default(),
            entry_point: self.entry_point.to_string_lossy().into(),
            stage: self.stage.as_raw(),
            constants: self.constants.clone(),
            label: self.module.as_ref().ok().and_then(|own| lock(&own.label).clone()).or(label),
            early_tests: self.early_tests,
            subgroup_size: self.subgroup_size.or(abilities.ok().map(|own| own.subgroup_size)),
        };
        let request = Request::Shader { shader, device: own.clone().ok(), refusal: own.err() };
        let Ok(Reply::Shader(own)) = client::ask(&request) else {
            return (Stage::skipped("a shader", &client::unreachable()), None);
        };
        let kernel = Kernel::new(&own.name, own.configuration, own.outcome);
        (
            Stage { kernel, group: own.group, slot: None, has_run: Arc::default() },
            own.prepared.map(Arc::new),
        )
    }

    /// Without a slot, whatever its kernel says.
    pub(super) fn described(&self, device: &Device, label: Option<String>) -> &Stage {
        &self.described.get_or_init(|| self.describe(device, label)).0
    }

    /// It with the counters for `labels`, or else as it is.
    pub(super) fn counted(
        &self,
        device: &Device,
        label: Option<String>,
        labels: &[String],
    ) -> (Stage, Code) {
        let mut stage = self.described(device, label).clone();
        match self
            .described
            .get()
            .and_then(|own| own.1.as_ref())
            .map(|own| device.memory.slot(own, labels))
        {
            Some(Ok(slot)) => (stage.slot, stage.has_run) = (Some(slot), Arc::default()),
            Some(Err(_)) => {
                stage = stage.without_counts(
                    &SkipCode::ResourceLimit.because("there is no memory for its counters"),
                )
            }
            None => {}
        }
        let (mut constants, mut bytes) =
            (self.constants.clone(), self.module.as_ref().map_or(&[][..], |own| &own.code));
        if let Some(slot) = &stage.slot {
            let ids = slot.prepared.shader.unwrap_or_default().constants;
            constants.retain(|(id, _)| !ids.contains(id));
            constants
                .extend(ids.into_iter().zip(slot.address.to_le_bytes().chunks(4).map(Vec::from)));
            bytes = &slot.prepared.code;
        }
        let words = bytes.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word)).collect();
        let mut code = Code { words, entries: Vec::new(), data: Vec::new() };
        for (constant_id, value) in constants {
            code.entries.push(vk::SpecializationMapEntry {
                constant_id,
                offset: code.data.len() as u32,
                size: value.len(),
            });
            code.data.extend(value);
        }
        (stage, code)
    }

    pub(super) fn lacks_code(&self) -> Option<&Reason> {
        self.module.as_ref().err()
    }
}

pub(super) fn only_binary(what: &str) -> Reason {
    SkipCode::UnknownBinary
        .because(format!("it came as {what}, without its SPIR-V; clear the application's cache"))
}
