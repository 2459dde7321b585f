//! Makes one module of an OpenCL program, from all that it was built of.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bbprof_counters::{Build, limits};
use bbprof_pipeline::Cache;
use bbprof_protocol::{BuildInput, Load, OpenClDevice, Probe, Ptx, Reason, Source};

use super::compile::Compilation;
use super::dialect::Dialect;
use super::error::Error;
use super::includes::{self, Expansion};
use super::lines::{files_of, with_parts_named};
use super::macros::{Lookup, Store};
use super::options::{Options, is_in_code};
use super::spirv_edits;
use super::toolchain::{Toolchain, identity};
use super::unit::{HEADERS, Unit, all_options, name_of, without_mark};

/// A module, and how to load it.
#[derive(Default)]
pub(crate) struct Built {
    pub(crate) code: Vec<u8>,
    pub(crate) load: Load,
    pub(crate) needs_even_groups: bool,
    pub(crate) origin: Origin,
    /// Whether it is a fallback after a failure that may not happen again.
    pub(crate) is_provisional: bool,
}

/// What a profile says of where a module came from.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    pub(crate) build: Option<Build>,
    /// The files that exist only in the application's memory: their names in the module, and text.
    pub(crate) sources: Vec<(String, String)>,
    pub(crate) notes: Vec<String>,
}

impl Origin {
    fn add_source(&mut self, name: String, text: &[u8]) {
        if text.len() as u64 <= limits::SOURCE_BYTES {
            let text = String::from_utf8_lossy(without_mark(text)).replace("\r\n", "\n");
            self.sources.extend(files_of(&name, &text));
        }
    }

    fn add_unit(&mut self, unit: &Unit) {
        let Source { text, headers, .. } = unit.source;
        headers.iter().for_each(|(name, text)| self.add_source(format!("{HEADERS}/{name}"), text));
        self.add_source(name_of(text), &with_parts_named(text));
        let inexact = unit.options.inexact().map(|option| {
            format!("built with {option}, so it may round otherwise than the driver's own build")
        });
        let unknown = Vec::from_iter(unit.options.of_vendor().cloned()).join(" ");
        let unknown = (!unknown.is_empty())
            .then(|| format!("clang does not know {unknown}, so only the driver was given that"));
        for note in inexact.into_iter().chain(unknown) {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}

/// What a program was linked from, in order.
#[derive(Default)]
struct Parts<'a> {
    sources: Vec<&'a Source>,
    modules: Vec<(&'a [u8], Option<&'a Load>)>,
    /// The options of each link.
    links: Vec<&'a str>,
}

impl<'a> Parts<'a> {
    fn of(input: &'a BuildInput) -> Self {
        let (mut all, mut pending) = (Self::default(), vec![input]);
        while let Some(input) = pending.pop() {
            match input {
                BuildInput::Source(source) => all.sources.push(source),
                BuildInput::Module { code, load } => all.modules.push((code, Some(load))),
                BuildInput::Binary(code)
                | BuildInput::Ptx(Ptx { code, .. })
                | BuildInput::Shader(bbprof_protocol::ShaderInput { code, .. })
                | BuildInput::Compiled { code, .. } => all.modules.push((code, None)),
                BuildInput::Link { parts, options } => {
                    pending.extend(parts.iter().rev());
                    all.links.push(options);
                }
            }
        }
        all
    }

    /// What the driver is told. An option of only some parts must already be in their code.
    fn load(&self, dialect: Dialect) -> Result<Load, Error> {
        let for_driver = |options: &str| Options::parse(options, dialect).for_driver;
        let loads = self.modules.iter().filter_map(|(_, load)| *load);
        let each = self.sources.iter().map(|source| &source.options);
        let each = Vec::from_iter(each.chain(loads.map(|l| &l.options)).map(|o| for_driver(o)));
        let is_common = |word: &&String| each.iter().all(|options| options.contains(word));
        if let Some(word) = each.iter().flatten().find(|w| !is_common(w) && !is_in_code(w)) {
            return Err(Error::OptionOfSomeParts(word.clone()));
        }
        let options = dialect.line(each.iter().take(1).flatten().filter(is_common));
        let of_link = self.links.first().map(|options| dialect.line(&for_driver(options)));
        // Drivers differ in which step acts on an option, so each step gets its own.
        let link_options = of_link.filter(|of_link| !of_link.is_empty() || !options.is_empty());
        Ok(Load { options, link_options, constants: Vec::new() })
    }
}

pub(crate) struct Compiler {
    scratch: PathBuf,
    tools: OnceLock<Toolchain>,
    answers: Store,
}

impl Compiler {
    /// `cache` is for what drivers say of their compilers.
    pub(crate) fn new(scratch: &Path, cache: Option<Cache>) -> Self {
        Self { scratch: scratch.into(), tools: OnceLock::new(), answers: Store::new(cache) }
    }

    fn tools(&self) -> &Toolchain {
        self.tools.get_or_init(Toolchain::find)
    }

    /// Tells apart the tools that `input` may be built with.
    pub(crate) fn identity(&self, input: &BuildInput) -> String {
        if !matches!(input, BuildInput::Source(_) | BuildInput::Link { .. }) {
            return String::new();
        }
        let Toolchain { clang, translator, linker } = self.tools();
        let found = [clang, translator, linker].into_iter().flatten();
        found.map(|tool| identity(&tool.path)).collect()
    }

    /// The text of `source`, with its includes in place.
    pub(crate) fn expand(&self, source: &Source, on: &OpenClDevice) -> Result<Expansion, Error> {
        let (clang, _) = self.tools().for_source()?;
        let work = tempfile::tempdir_in(&self.scratch)?;
        includes::expand(Unit::new(source, on), &self.answers, clang, work.path())
    }

    /// What the driver must run before `input` can be built, if anything.
    pub(crate) fn probe_for(
        &self,
        input: &BuildInput,
        device: &OpenClDevice,
    ) -> Result<Option<Probe>, Error> {
        for source in Parts::of(input).sources {
            self.tools().for_source()?;
            let questions = Unit::new(source, device).questions;
            if let Lookup::Unknown(probe) = self.answers.look_up(source, device, &questions)? {
                return Ok(Some(probe));
            }
        }
        Ok(None)
    }

    /// Takes what a probe with `options` wrote.
    pub(crate) fn learn(
        &self,
        device: &OpenClDevice,
        options: &str,
        written: Result<Vec<u8>, Reason>,
    ) -> Result<(), Error> {
        self.answers.learn(device, options, written)
    }

    /// Call it once [`Self::probe_for`] has nothing more to ask.
    pub(crate) fn build(&self, input: BuildInput, device: &OpenClDevice) -> Result<Built, Error> {
        let input = match input {
            BuildInput::Module { code, load } => {
                return Ok(Built { code, load, ..Built::default() });
            }
            BuildInput::Compiled { code, text, options } => {
                return Ok(by_driver(&code, &text, options));
            }
            other => other,
        };
        let (parts, work) = (Parts::of(&input), tempfile::tempdir_in(&self.scratch)?);
        let mut built = Built { load: parts.load(Dialect::of(device))?, ..Built::default() };
        let specialised = parts.modules.iter().map(|&(code, load)| {
            spirv_edits::with_defaults(code, load.map_or(&[], |load| &load.constants))
        });
        let mut modules = specialised.collect::<Result<Vec<_>, _>>()?;
        if !parts.sources.is_empty() {
            modules.push(self.compile(&parts.sources, device, work.path(), &mut built)?);
        }
        built.code = match <[_; 1]>::try_from(modules) {
            Ok([only]) => only,
            Err(several) => self.link(&several, work.path())?,
        };
        Ok(built)
    }

    /// The module of `sources`. All else that is known of it goes into `built`.
    fn compile(
        &self,
        sources: &[&Source],
        device: &OpenClDevice,
        work: &Path,
        built: &mut Built,
    ) -> Result<Vec<u8>, Error> {
        let (clang, translator) = self.tools().for_source()?;
        let mut units = Vec::from_iter(sources.iter().map(|source| Unit::new(source, device)));
        for unit in &mut units {
            unit.answers = match self.answers.look_up(unit.source, device, &unit.questions)? {
                Lookup::Known(answers) => answers,
                Lookup::Unknown(_) => return Err(Error::Probe("it was not asked".into())),
            };
            built.origin.add_unit(unit);
        }
        let compiled = Compilation { units: &units, device, clang, translator, work }.run()?;
        built.needs_even_groups = units.iter().any(Unit::needs_even_groups);
        built.is_provisional = !compiled.is_repeatable;
        built.origin.notes.extend(compiled.note);
        let mut options = Vec::from_iter(sources.iter().map(|source| all_options(source)));
        options.dedup();
        built.origin.build = Some(Build {
            compiler: compiled.compiler,
            options: options.join("; "),
            optimisation: Some(if compiled.is_optimised { "2" } else { "0" }.into()),
        });
        Ok(compiled.code)
    }

    fn link(&self, modules: &[Vec<u8>], work: &Path) -> Result<Vec<u8>, Error> {
        let linker = self.tools().linker.as_ref().map_err(|missing| *missing)?;
        let mut command = linker.command();
        // The driver supplies built-in functions, so some imports stay open.
        command.current_dir(work).args(["--allow-partial-linkage", "--use-highest-version"]);
        for (at, code) in modules.iter().enumerate() {
            fs::write(work.join(format!("{at}.spv")), code)?;
            command.arg(format!("{at}.spv"));
        }
        linker.run(command.args(["-o", "linked.spv"]))?;
        Ok(fs::read(work.join("linked.spv"))?)
    }
}

/// The module that NVIDIA's driver has made of `text`.
fn by_driver(ptx: &[u8], text: &[u8], options: String) -> Built {
    let mut built = Built { code: ptx.into(), ..Built::default() };
    if !text.is_empty() {
        // The driver's line tables have this one name for the text of every program.
        let named = format!("{}\"", name_of(text));
        built.code = String::from_utf8_lossy(ptx).replace("<kernel>\"", &named).into();
        built.origin.add_source(name_of(text), text);
    }
    built.load.options.clone_from(&options);
    let compiler = "NVIDIA's OpenCL driver".into();
    built.origin.build = Some(Build { compiler, options, optimisation: None });
    built
}
