//! Turns what the application loads into modules with counters, through the cache.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use bbprof_counters::trace::area;
use bbprof_counters::{
    Build, Delivery, Ir, KernelProfile, Map, Placement, Profile, TraceOptions, limits,
};
use bbprof_pipeline::{Cache, Key, Module, OpenClFacts, Options, Registers, Target};
use bbprof_protocol::{
    BuildInput, Configuration, Device, ModuleKey, Prepared, Probe, Reason, SkipCode, TraceRoom,
    WhichPlacement, decode, encode,
};

use crate::binary_caches::{self, UNKNOWN_BINARY};
use crate::reasons::{not_ptx, refused};
use crate::source::{self, Built, Compiler, Origin, files_of};
use crate::sync::lock;
use crate::{boxes, narrow_groups, shaders};

/// Changes with the encoding of [`BuildInput`]. Other entries last only as long as the program.
const BUILD_INPUTS: &[u8] = b"build input 2";
const SPIRV_MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();

/// A module with counters, as the cache holds it. The map is read only if the module ran.
pub(crate) struct CountedModule {
    pub(crate) prepared: Prepared,
    stored_map: Vec<u8>,
    origin: Origin,
    /// Whether another run may build it better, so that it is not for the cache.
    is_provisional: bool,
    map: OnceLock<Option<Map>>,
}

type Slot = Arc<OnceLock<Result<Arc<CountedModule>, Reason>>>;

type Slots = (HashMap<(Key, Configuration), ModuleKey>, Vec<(Slot, Configuration)>);

pub(crate) struct Modules {
    pub(crate) compiler: Compiler,
    options: Options,
    /// Tells this build of the rewriters from others.
    program: String,
    cache: Option<Cache>,
    /// The environment that the application gets, for the sake of its own caches.
    pub(crate) environment: Vec<(&'static str, OsString)>,
    /// Why the cache is of no use, for the profile.
    trouble: OnceLock<String>,
    /// Threads and processes that load one module share a slot, and so wait for one rewrite.
    slots: Mutex<Slots>,
}

impl Modules {
    /// `scratch` is a private folder that lasts for this run.
    pub(crate) fn new(mut options: Options, scratch: &Path) -> Self {
        options.trace.on_demand = true;
        let trouble = OnceLock::new();
        let folder = cache_folder().unwrap_or_else(|| scratch.join("cache"));
        let cache = Cache::open(&folder);
        let cupy = cupy_cache(if cache.is_ok() { &folder } else { scratch });
        let drivers = cache.as_ref().ok().and_then(|_| Cache::open(&folder.join("drivers")).ok());
        let cache = cache.or_else(|error| {
            trouble.get_or_init(|| format!("{}: {error}", folder.display()));
            Cache::open(&scratch.join("cache"))
        });
        let mut environment = Vec::from_iter(binary_caches::switches());
        environment.extend(cupy.map(|folder| ("CUPY_CACHE_DIR", folder.into())));
        Self {
            compiler: Compiler::new(scratch, drivers),
            options,
            program: source::identity(Path::new("/proc/self/exe")),
            cache: cache.ok(),
            environment,
            trouble,
            slots: Mutex::default(),
        }
    }

    /// What the driver must run before `input` can be prepared, if anything.
    pub(crate) fn probe_for(
        &self,
        input: &BuildInput,
        on: &Device,
    ) -> Result<Option<Probe>, Reason> {
        let Device::OpenCl(device) = on else { return Ok(None) };
        Ok(self.compiler.probe_for(&self.recall(input.clone())?, device)?)
    }

    pub(crate) fn prepare(
        &self,
        input: BuildInput,
        device: &Device,
        placement: WhichPlacement,
        configuration: Configuration,
    ) -> Result<Prepared, Reason> {
        let mut options = self.options;
        options.placement = match (placement, options.placement) {
            (WhichPlacement::Chosen, chosen) => chosen,
            (WhichPlacement::Other, Placement::Tuned) => Placement::EveryBlock,
            (WhichPlacement::Other, Placement::EveryBlock) => Placement::Tuned,
        };
        let input = self.recall(input)?;
        let tools = self.compiler.identity(&input);
        let how = format!("{} {options:?} {tools}", self.program);
        let key = Key::of(&[how.as_bytes(), &encode(device), &encode(&input)]);
        let (module, slot) = {
            let (keys, slots) = &mut *lock(&self.slots);
            let module = *keys.entry((key, configuration.clone())).or_insert_with(|| {
                slots.push((Slot::default(), configuration));
                ModuleKey(slots.len() as u32 - 1)
            });
            (module, slots[module.0 as usize].0.clone())
        };
        let counted = slot.get_or_init(|| {
            if let Some(found) = self.load(key).and_then(|bytes| CountedModule::from_bytes(&bytes))
            {
                return Ok(Arc::new(found));
            }
            let made = self.make(input, device, options)?;
            if !made.is_provisional {
                self.store(key, &made.to_bytes());
            }
            Ok(Arc::new(made))
        });
        Ok(Prepared { module, ..counted.clone()?.prepared.clone() })
    }

    fn make(
        &self,
        input: BuildInput,
        device: &Device,
        mut options: Options,
    ) -> Result<CountedModule, Reason> {
        let (mut caps, mut compiler_options) = (BTreeMap::new(), String::new());
        let mut shader = None;
        let (mut built, target) = match (device, input) {
            (Device::Vulkan(device), BuildInput::Shader(mut own)) => {
                let built = Built { code: std::mem::take(&mut own.code), ..Built::default() };
                (built, shaders::target(device, shader.insert(own)))
            }
            (&Device::Cuda { architecture }, BuildInput::Ptx(ptx)) => {
                (options.library, compiler_options) = (ptx.is_linked, ptx.compiler_options);
                let registers = ptx.registers.into_iter();
                caps = Registers::caps(registers.map(|(name, n)| (name, Registers::PerThread(n))));
                let sources = ptx.sources.iter().flat_map(|(name, text)| files_of(name, text));
                let origin = Origin { build: None, sources: sources.collect(), notes: ptx.notes };
                (
                    Built { code: ptx.code, origin, ..Built::default() },
                    Target::Cuda { architecture },
                )
            }
            (Device::Cuda { .. } | Device::Vulkan(_), _) => return Err(not_ptx()),
            (Device::OpenCl(device), input) => {
                let built = self.compiler.build(input, device)?;
                (built, Target::OpenCl(bbprof_runtime::opencl_facts(device)))
            }
        };
        let module = Module::parse(&built.code).map_err(refused)?;
        if options.trace.warp_size != TraceOptions::default().warp_size && module.ir() == Ir::Ptx {
            built
                .origin
                .notes
                .push("--warp-size is for SPIR-V: PTX has its own warps, of 32".into());
        }
        let loadable = module.instrument_within(options, &target, caps).map_err(refused)?;
        let code = loadable
            .for_driver(&target, None, built.load.constants)
            .and_then(|code| code.with_compiler_options(&compiler_options))
            .map_err(refused)?;
        built.load.constants = code.constants;
        let no_map = || SkipCode::Internal.because("the module got no counters");
        let mut map = loadable.map.ok_or_else(no_map)?;
        let shader = shader.map(|own| shaders::adopt(&mut map, &module, own)).transpose()?;
        let kernels = map.listing.kernels.iter();
        let prepared = Prepared {
            module: ModuleKey::default(),
            code: code.bytes,
            load: built.load,
            counter_bytes: map.counter_bytes,
            trace: (map.counter_bytes > map.layout.bytes())
                .then(|| TraceRoom { control: map.layout.bytes(), bytes: area::BYTES.into() }),
            variable: match &map.delivery {
                Delivery::Variable { name } if shader.is_none() => Some(name.clone()),
                _ => None,
            },
            shares_pointer: matches!(map.delivery, Delivery::Argument { pointer: Some(_) }),
            has_variables: module.has_variables()
                || matches!(target, Target::Cuda { .. }) && module.has_bound_symbols(),
            needs_more_stack: code.needs_more_stack,
            needs_even_groups: built.needs_even_groups,
            kernels: kernels.map(|k| (k.name.clone(), k.parameters.len() as u32)).collect(),
            excluded: Vec::new(),
            miscounted_when_narrow: narrow_groups::miscounted(&map, device),
            tensor_maps: boxes::tensor_maps(&map.listing),
            shader,
        };
        let mut stored_map = Vec::new();
        map.write_json(&mut stored_map)
            .map_err(|error| SkipCode::Internal.because(error.to_string()))?;
        let Built { origin, is_provisional, .. } = built;
        Ok(CountedModule { prepared, stored_map, origin, is_provisional, map: Some(map).into() })
    }

    pub(crate) fn remember(&self, binary: &[u8], input: BuildInput) {
        if let Ok(input) = self.recall(input) {
            self.store(Key::of(&[BUILD_INPUTS, binary]), &encode(&input));
        }
    }

    /// Fails if the application would do better to build `binary` again.
    pub(crate) fn check_binary(&self, binary: &[u8]) -> Result<(), Reason> {
        let is_replaceable = |_: &Reason| binary_caches::is_boost_computes(binary);
        let unknown = self.recall(BuildInput::Binary(binary.into())).err();
        unknown.filter(is_replaceable).map_or(Ok(()), Err)
    }

    /// `input`, with each binary in it replaced by what it was made from.
    pub(crate) fn recall(&self, input: BuildInput) -> Result<BuildInput, Reason> {
        match input {
            BuildInput::Binary(code) => match self.load(Key::of(&[BUILD_INPUTS, &code])) {
                None if code.starts_with(&SPIRV_MAGIC) => {
                    Ok(BuildInput::Module { code, load: Default::default() })
                }
                found => found
                    .and_then(|bytes| decode(&bytes).ok())
                    .ok_or_else(|| SkipCode::UnknownBinary.because(UNKNOWN_BINARY)),
            },
            BuildInput::Link { parts, options } => {
                let parts = parts.into_iter().map(|part| self.recall(part));
                Ok(BuildInput::Link { parts: parts.collect::<Result<_, _>>()?, options })
            }
            plain => Ok(plain),
        }
    }

    fn load(&self, key: Key) -> Option<Vec<u8>> {
        self.cache.as_ref()?.get(key)
    }

    fn store(&self, key: Key, bytes: &[u8]) {
        if let Some(Err(error)) = self.cache.as_ref().map(|cache| cache.put(key, bytes)) {
            self.trouble.get_or_init(|| error.to_string());
        }
    }

    pub(crate) fn get(&self, module: ModuleKey) -> Option<Arc<CountedModule>> {
        lock(&self.slots).1.get(module.0 as usize)?.0.get()?.clone().ok()
    }

    pub(crate) fn configuration(&self, module: ModuleKey) -> Configuration {
        lock(&self.slots).1.get(module.0 as usize).map(|slot| slot.1.clone()).unwrap_or_default()
    }

    /// Trims the cache, and gives a note for the profile if it could not be used.
    pub(crate) fn close(&self) -> Option<String> {
        if let Some(Err(error)) = self.cache.as_ref().map(|cache| cache.trim(limits::CACHE_BYTES)) {
            self.trouble.get_or_init(|| error.to_string());
        }
        let note =
            |why| format!("The cache was not kept ({why}). BBPROF_CACHE can name another folder.");
        self.trouble.get().map(note)
    }
}

/// SPIR-V as PTX for NVIDIA's OpenCL, without counters.
pub(crate) fn lower(
    code: &[u8],
    constants: Vec<(u32, Vec<u8>)>,
    architecture: u32,
) -> Result<Vec<u8>, Reason> {
    let target =
        Target::OpenCl(OpenClFacts { architecture: Some(architecture), ..OpenClFacts::default() });
    let original = Module::parse(code).map_err(refused)?.original();
    Ok(original.for_driver(&target, None, constants).map_err(refused)?.bytes)
}

/// A cache for CuPy inside ours. Its own has cubins that we did not see compiled, and so no PTX.
fn cupy_cache(ours: &Path) -> Option<PathBuf> {
    let folder = std::path::absolute(ours.join("cupy")).ok()?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok().map(|()| folder)
}

pub(crate) fn cache_folder() -> Option<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = || set("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    set("BBPROF_CACHE").or_else(|| Some(caches()?.join("bbprof")))
}

impl CountedModule {
    fn to_bytes(&self) -> Vec<u8> {
        let Origin { build, sources, notes } = self.origin.clone();
        let build = build.map(|build| (build.compiler, build.options, build.optimisation));
        let head = encode(&(self.prepared.clone(), build, sources, notes));
        [&(head.len() as u64).to_le_bytes()[..], &head, &self.stored_map].concat()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (head, map) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        let (prepared, build, sources, notes): (_, Option<_>, _, _) = decode(head).ok()?;
        let build = build.map(|(compiler, options, optimisation)| Build {
            compiler,
            options,
            optimisation,
        });
        let origin = Origin { build, sources, notes };
        Some(Self {
            prepared,
            stored_map: map.into(),
            origin,
            is_provisional: false,
            map: OnceLock::new(),
        })
    }

    pub(crate) fn is_for_cuda(&self) -> bool {
        self.prepared.variable.is_some()
    }

    pub(crate) fn map(&self) -> Option<&Map> {
        self.map.get_or_init(|| Map::from_json(&self.stored_map).ok()).as_ref()
    }

    /// What the driver got, which for lowered SPIR-V is not what the map describes.
    pub(crate) fn loaded_as(&self) -> Ir {
        if self.prepared.code.starts_with(&SPIRV_MAGIC) { Ir::Spirv } else { Ir::Ptx }
    }

    /// The profile that `counters` make, with what is known of the module's source.
    pub(crate) fn decode(&self, counters: &[u8]) -> Option<Profile> {
        let map = self.map()?;
        let mut profile = map.decode_each(counters).ok()?.into_profile(map);
        for module in profile.modules.iter_mut() {
            module.build.clone_from(&self.origin.build);
            module.notes.extend(self.origin.notes.iter().cloned());
            for (file, path) in module.listing.files.entries() {
                // NVRTC puts the working directory ahead of a relative name.
                let fitting =
                    self.origin.sources.iter().filter(|(name, _)| Path::new(path).ends_with(name));
                let known = fitting.max_by_key(|(name, _)| name.len());
                module.sources.extend(known.map(|(_, text)| (file, text.clone())));
            }
        }
        Some(profile)
    }

    /// Only the kernels of that profile.
    pub(crate) fn counts(&self, counters: &[u8]) -> Vec<KernelProfile> {
        let decoded = self.map().and_then(|map| map.decode_each(counters).ok());
        decoded.map(|decoded| decoded.kernels).unwrap_or_default()
    }
}
