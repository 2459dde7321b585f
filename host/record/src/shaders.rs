//! Names the shaders of a Vulkan application, and gives them counters.

use std::collections::HashMap;
use std::sync::Mutex;

use bbprof_counters::{CounterId, KernelId, Map, OwnerId, ShaderBuffer, Stage};
use bbprof_pipeline::{Key, Module, ShaderEntry, Target, VulkanFacts};
use bbprof_protocol::{Configuration, Reason, ShaderInput, ShaderWords, SkipCode, VulkanDevice};

use crate::reasons::refused;
use crate::sync::lock;

/// The stage of each bit of `VkShaderStageFlags`.
const STAGES: [Stage; 8] = [
    Stage::Vertex,
    Stage::TessellationControl,
    Stage::TessellationEvaluation,
    Stage::Geometry,
    Stage::Fragment,
    Stage::Compute,
    Stage::Task,
    Stage::Mesh,
];

fn stage_of(input: &ShaderInput) -> Stage {
    STAGES.get(input.stage.trailing_zeros() as usize).copied().unwrap_or(Stage::RayTracing)
}

/// The entry point that `input` names, and its kernel in a listing.
fn entry_of(module: &Module, input: &ShaderInput) -> Result<(KernelId, ShaderEntry), Reason> {
    let mut all = (0..).map(KernelId).zip(module.shader_entries().map_err(refused)?);
    let found =
        all.find(|(_, own)| own.entry_point == input.entry_point && own.stage == stage_of(input));
    found.ok_or_else(|| SkipCode::UnsupportedCode.because("its module has no such entry point"))
}

/// A shader with its constants in place, and its final name as its label.
pub(crate) struct Named {
    pub(crate) name: String,
    pub(crate) configuration: Configuration,
    pub(crate) group: Option<[u32; 3]>,
    pub(crate) input: Result<ShaderInput, Reason>,
}

/// The different shaders that have asked for each name.
#[derive(Default)]
pub(crate) struct Names(Mutex<HashMap<String, Vec<Key>>>);

impl Names {
    pub(crate) fn name(&self, input: ShaderInput) -> Named {
        let read = || {
            let (module, values) = Module::parse(&input.code)
                .and_then(|own| own.specialised(&input.constants))
                .map_err(refused)?;
            Ok::<_, Reason>((entry_of(&module, &input)?.1, module, values))
        };
        let (found, stage) = (read(), stage_of(&input));
        let entry = found.as_ref().ok().map(|own| &own.0);
        let wanted = match (&input.label, entry.and_then(|own| own.own_name.as_ref())) {
            (Some(label), Some(own)) if label != own => format!("{label} ({own})"),
            (Some(label), None) if stage != Stage::Compute => format!("{label} ({stage})"),
            (Some(label), _) => label.clone(),
            (None, _) => entry.map_or(format!("{stage} shader"), |own| own.name.clone()),
        };
        let key = Key::of(&[&input.code, input.entry_point.as_bytes()]);
        let mut all = lock(&self.0);
        let same = all.entry(wanted.clone()).or_default();
        let place = same.iter().position(|own| *own == key).unwrap_or_else(|| {
            same.push(key);
            same.len() - 1
        });
        let name = if place == 0 { wanted } else { format!("{wanted} #{}", place + 1) };
        let (group, label) = (entry.and_then(|own| own.group), Some(name.clone()));
        let configuration = found.as_ref().map(|own| own.2.clone()).unwrap_or_default();
        let input = found.map(|(_, module, _)| ShaderInput {
            code: module.original().code,
            constants: Vec::new(),
            label,
            ..input
        });
        Named { name, configuration, group, input }
    }
}

pub(crate) fn target(device: &VulkanDevice, input: &ShaderInput) -> Target {
    let mut facts = VulkanFacts::default();
    (facts.has_int64, facts.has_atomics64, facts.has_subgroups) =
        (device.has_int64, device.has_atomics64, device.has_subgroups);
    (facts.early_tests, facts.subgroup_size) = (input.early_tests, input.subgroup_size);
    facts.host_counts_launches = true;
    Target::Vulkan(facts)
}

/// Gives the shader of `input` its name in `map`, and says what the host has to do for it.
pub(crate) fn adopt(
    map: &mut Map,
    module: &Module,
    input: ShaderInput,
) -> Result<ShaderWords, Reason> {
    let (id, _) = entry_of(module, &input)?;
    let Some(ShaderBuffer::Address { constants }) = map.shaders.as_ref().map(|own| own.buffer)
    else {
        return Err(SkipCode::Internal.because("the shader got no counters"));
    };
    let kernel = &mut map.listing.kernels[id];
    kernel.name = input.label.unwrap_or_default();
    let launches = map.layout.functions[kernel.function].word(OwnerId::from(id), CounterId(0));
    Ok(ShaderWords { constants, launches, signature: map.layout.signature })
}
