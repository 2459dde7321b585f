//! Turns what the application loads into modules with counters, through the cache.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use bbprof_counters::{Build, Delivery, Ir, KernelProfile, Map, Profile, limits};
use bbprof_pipeline::{Cache, Key, Module, OpenClFacts, Options, Target, register_cap};
use bbprof_protocol::{Device, ModuleKey, Prepared, Recipe, decode, encode};

use super::compile::{Built, Compiler, Origin};
use super::server::lock;

/// Changes with the encoding of [`Recipe`]. Other entries last only as long as the program.
const RECIPES: &[u8] = b"recipe 1";
const SPIRV_MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
const UNKNOWN_BINARY: &str = "the application loaded it as a driver's binary that bbprof has not \
    seen built; empty the application's kernel cache, or turn it off, and run again";
/// Turns off caches that runs without bbprof have filled with such binaries.
const NO_BINARY_CACHES: [(&str, &str); 2] =
    [("PYOPENCL_NO_CACHE", "1"), ("OPENCV_OPENCL_CACHE_ENABLE", "0")];

/// A module with counters, as the cache holds it. The map is read only if the module ran.
pub(super) struct Counted {
    prepared: Prepared,
    stored_map: Vec<u8>,
    origin: Origin,
    map: OnceLock<Option<Map>>,
}

type Slot = Arc<OnceLock<Result<Arc<Counted>, String>>>;

pub(super) struct Modules {
    pub(super) compiler: Compiler,
    options: Options,
    /// Tells this build of the rewriters from others.
    program: String,
    cache: Option<Cache>,
    /// The environment that the application gets, for the sake of its own caches.
    pub(super) environment: Vec<(&'static str, OsString)>,
    /// Why the cache is of no use, for the profile.
    trouble: OnceLock<String>,
    /// Threads and processes that load one module share a slot, and so wait for one rewrite.
    slots: Mutex<(HashMap<Key, ModuleKey>, Vec<Slot>)>,
}

impl Modules {
    /// `scratch` is a private folder that lasts for this run.
    pub(super) fn new(options: Options, scratch: &Path) -> Self {
        let trouble = OnceLock::new();
        let folder = cache_folder().unwrap_or_else(|| scratch.join("cache"));
        let cache = Cache::open(&folder);
        let cupy = super::cuda::cupy_cache(if cache.is_ok() { &folder } else { scratch });
        let cache = cache.or_else(|error| {
            trouble.get_or_init(|| format!("{}: {error}", folder.display()));
            Cache::open(&scratch.join("cache"))
        });
        let unset = NO_BINARY_CACHES.into_iter().filter(|(name, _)| env::var_os(name).is_none());
        let mut environment: Vec<_> = unset.map(|(name, value)| (name, value.into())).collect();
        environment.extend(cupy.map(|folder| ("CUPY_CACHE_DIR", folder.into())));
        Self {
            compiler: Compiler::new(scratch),
            options,
            program: super::compile::identity(Path::new("/proc/self/exe")),
            cache: cache.ok(),
            environment,
            trouble,
            slots: Mutex::default(),
        }
    }

    pub(super) fn prepare(&self, recipe: Recipe, device: &Device) -> Result<Prepared, String> {
        let recipe = self.recall(recipe)?;
        let tools = self.compiler.identity(&recipe);
        let how = format!("{} {:?} {tools}", self.program, self.options);
        let key = Key::of(&[how.as_bytes(), &encode(device), &encode(&recipe)]);
        let (module, slot) = {
            let (keys, slots) = &mut *lock(&self.slots);
            let module = *keys.entry(key).or_insert_with(|| {
                slots.push(Slot::default());
                ModuleKey(slots.len() as u32 - 1)
            });
            (module, slots[module.0 as usize].clone())
        };
        let counted = slot.get_or_init(|| {
            if let Some(found) = self.load(key).and_then(|bytes| Counted::from_bytes(&bytes)) {
                return Ok(Arc::new(found));
            }
            let made = self.make(recipe, device)?;
            self.store(key, &made.to_bytes());
            Ok(Arc::new(made))
        });
        Ok(Prepared { module, ..counted.clone()?.prepared.clone() })
    }

    fn make(&self, recipe: Recipe, device: &Device) -> Result<Counted, String> {
        let (mut options, mut caps) = (self.options, BTreeMap::new());
        let (mut built, target) = match (device, recipe) {
            (&Device::Cuda { architecture }, Recipe::Ptx(ptx)) => {
                options.library = ptx.is_linked;
                caps.extend(ptx.registers.into_iter().map(|(name, n)| (name, register_cap(n))));
                let origin = Origin { build: None, sources: ptx.sources, notes: ptx.notes };
                (
                    Built { code: ptx.code, origin, ..Built::default() },
                    Target::Cuda { architecture },
                )
            }
            (Device::Cuda { .. }, _) => return Err("it is not PTX".into()),
            (Device::OpenCl(device), recipe) => {
                let facts = OpenClFacts {
                    architecture: device.architecture,
                    extensions: device.extensions.clone(),
                    is_full_profile: device.is_full_profile,
                    is_cpu: device.is_cpu,
                    local_bytes: device.local_bytes,
                };
                (self.compiler.build(recipe, device)?, Target::OpenCl(facts))
            }
        };
        let module = Module::parse(&built.code).map_err(in_one_line)?;
        let mut loadable = module.instrument_within(options, &target, caps).map_err(in_one_line)?;
        if let Some(mut lowering) = target.lowering().filter(|_| module.ir() == Ir::Spirv) {
            lowering.constants = std::mem::take(&mut built.load.constants);
            loadable.code = loadable.lower(lowering).map_err(in_one_line)?.ptx.into();
        }
        let needs_more_stack = loadable.needs_more_stack();
        let map = loadable.map.ok_or("the module got no counters")?;
        let kernels = map.listing.kernels.iter();
        let prepared = Prepared {
            module: ModuleKey::default(),
            code: loadable.code,
            load: built.load,
            counter_bytes: map.counter_bytes,
            variable: match &map.delivery {
                Delivery::Variable { name } => Some(name.clone()),
                Delivery::Argument { .. } => None,
            },
            shares_pointer: matches!(map.delivery, Delivery::Argument { pointer: Some(_) }),
            has_variables: module.has_variables(),
            needs_more_stack,
            needs_even_groups: built.needs_even_groups,
            kernels: kernels.map(|k| (k.name.clone(), k.parameters.len() as u32)).collect(),
        };
        let mut stored_map = Vec::new();
        map.write_json(&mut stored_map).map_err(|error| error.to_string())?;
        Ok(Counted { prepared, stored_map, origin: built.origin, map: Some(map).into() })
    }

    pub(super) fn remember(&self, binary: &[u8], recipe: Recipe) {
        if let Ok(recipe) = self.recall(recipe) {
            self.store(Key::of(&[RECIPES, binary]), &encode(&recipe));
        }
    }

    /// `recipe`, with each binary in it replaced by what it was made from.
    pub(super) fn recall(&self, recipe: Recipe) -> Result<Recipe, String> {
        match recipe {
            Recipe::Binary(code) => match self.load(Key::of(&[RECIPES, &code])) {
                None if code.starts_with(&SPIRV_MAGIC) => {
                    Ok(Recipe::Module { code, load: Default::default() })
                }
                found => found.and_then(|bytes| decode(&bytes).ok()).ok_or(UNKNOWN_BINARY.into()),
            },
            Recipe::Link { parts, options } => {
                let parts = parts.into_iter().map(|part| self.recall(part));
                Ok(Recipe::Link { parts: parts.collect::<Result<_, _>>()?, options })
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

    pub(super) fn get(&self, module: ModuleKey) -> Option<Arc<Counted>> {
        lock(&self.slots).1.get(module.0 as usize)?.get()?.clone().ok()
    }

    /// Trims the cache, and gives a note for the profile if it could not be used.
    pub(super) fn close(&self) -> Option<String> {
        if let Some(Err(error)) = self.cache.as_ref().map(|cache| cache.trim(limits::CACHE_BYTES)) {
            self.trouble.get_or_init(|| error.to_string());
        }
        let note =
            |why| format!("The cache was not kept ({why}). BBPROF_CACHE can name another folder.");
        self.trouble.get().map(note)
    }
}

fn in_one_line(error: bbprof_pipeline::Error) -> String {
    error.to_string().replace('\n', "; ")
}

/// SPIR-V as PTX for NVIDIA's OpenCL, without counters.
pub(super) fn lower(
    code: &[u8],
    constants: Vec<(u32, Vec<u8>)>,
    architecture: u32,
) -> Result<Vec<u8>, String> {
    let mut options = bbprof_lower::Options::default();
    (options.host, options.architecture) = (bbprof_lower::Host::OpenCl, architecture);
    options.constants = constants;
    let lowered = Module::parse(code).and_then(|module| module.original().lower(options));
    Ok(lowered.map_err(in_one_line)?.ptx.into())
}

fn cache_folder() -> Option<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = || set("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    set("BBPROF_CACHE").or_else(|| Some(caches()?.join("bbprof")))
}

impl Counted {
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
        Some(Self { prepared, stored_map: map.into(), origin, map: OnceLock::new() })
    }

    fn map(&self) -> Option<&Map> {
        self.map.get_or_init(|| Map::from_json(&self.stored_map).ok()).as_ref()
    }

    /// What the driver got, which for lowered SPIR-V is not what the map describes.
    pub(super) fn loaded_as(&self) -> Ir {
        if self.prepared.code.starts_with(&SPIRV_MAGIC) { Ir::Spirv } else { Ir::Ptx }
    }

    /// The profile that `counters` make, with what is known of the module's source.
    pub(super) fn decode(&self, counters: &[u8]) -> Option<Profile> {
        let mut profile = self.map()?.decode(counters).ok()?;
        for module in profile.modules.iter_mut() {
            module.build.clone_from(&self.origin.build);
            module.notes.extend(self.origin.notes.iter().cloned());
            for (file, path) in module.listing.files.entries() {
                // NVRTC puts the working directory ahead of a relative name.
                let known =
                    self.origin.sources.iter().find(|(name, _)| Path::new(path).ends_with(name));
                module.sources.extend(known.map(|(_, text)| (file, text.clone())));
            }
        }
        Some(profile)
    }

    /// Only the kernels of that profile.
    pub(super) fn counts(&self, counters: &[u8]) -> Vec<KernelProfile> {
        let profile = self.map().and_then(|map| map.decode(counters).ok());
        profile.map(|profile| profile.kernels).unwrap_or_default()
    }
}
