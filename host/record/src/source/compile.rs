//! Makes one module of an OpenCL program, with clang, llvm-spirv and spirv-link where it must.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use bbprof_counters::{Build, limits};
use bbprof_pipeline::Key;
use bbprof_protocol::{BuildInput, Load, OpenClDevice, Ptx, Source};

use super::flags;
use super::toolchain::{Tool, Toolchain};

/// The folder that headers from memory seem to be in.
const HEADERS: &str = "headers";

/// A module, and how to load it.
#[derive(Default)]
pub(crate) struct Built {
    pub(crate) code: Vec<u8>,
    pub(crate) load: Load,
    pub(crate) needs_even_groups: bool,
    pub(crate) origin: Origin,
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
            self.sources.push((name, text));
        }
    }
}

pub(crate) struct Compiler {
    scratch: PathBuf,
    tools: OnceLock<Toolchain>,
}

/// One way to compile. The translator fails on some optimised code, and on some line tables.
#[derive(Clone, Copy)]
struct Attempt {
    optimises: bool,
    vectorises: bool,
    has_lines: bool,
    /// What a profile says of it, if an earlier attempt has failed.
    loss: &'static str,
}

/// Best first.
const ATTEMPTS: [Attempt; 5] = {
    let best = Attempt { optimises: true, vectorises: true, has_lines: true, loss: "" };
    let scalar = Attempt { vectorises: false, loss: "without vectorising", ..best };
    let plain = Attempt { optimises: false, loss: "at -O0", ..scalar };
    [
        best,
        scalar,
        Attempt { has_lines: false, loss: "without vectorising or line tables", ..scalar },
        plain,
        Attempt { has_lines: false, loss: "at -O0 and without line tables", ..plain },
    ]
};

/// Tells one build of the program at `path` from another.
pub(crate) fn identity(path: &Path) -> String {
    let found = path.metadata().ok();
    format!("{:?}", found.map(|found| (found.len(), found.mtime(), found.mtime_nsec())))
}

fn failed(error: std::io::Error) -> String {
    format!("bbprof cannot write its temporary files: {error}")
}

impl Compiler {
    pub(crate) fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.into(), tools: OnceLock::new() }
    }

    fn tools(&self) -> &Toolchain {
        self.tools.get_or_init(Toolchain::find)
    }

    /// Tells apart the tools that `input` may be built with.
    pub(crate) fn identity(&self, input: &BuildInput) -> String {
        if matches!(
            input,
            BuildInput::Module { .. } | BuildInput::Ptx(_) | BuildInput::Compiled { .. }
        ) {
            return String::new();
        }
        let Toolchain { clang, translator, linker } = self.tools();
        let found = [clang, translator, linker].into_iter().flatten();
        found.map(|tool| identity(&tool.path)).collect()
    }

    /// The text of `source`, with its includes in place.
    pub(crate) fn expand(&self, source: &Source, device: &OpenClDevice) -> Result<Vec<u8>, String> {
        let clang = self.tools().clang.as_ref()?;
        let work = tempfile::tempdir_in(&self.scratch).map_err(failed)?;
        let headers = work.path().join(HEADERS);
        for (name, text) in &source.headers {
            if !Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            {
                return Err(format!("its header {name:?} has a name that leads out of its folder"));
            }
            let path = headers.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&headers)).map_err(failed)?;
            fs::write(path, text).map_err(failed)?;
        }
        let input = work.path().join(name_of(source));
        fs::write(&input, without_mark(&source.text)).map_err(failed)?;
        let mut command = clang.command();
        command.current_dir(OsStr::from_bytes(&source.folder)).arg("-I").arg(&headers);
        command.args(flags::for_device(device)).args(flags::for_clang(&source.options, true));
        let text = clang.run(command.args(["-I.", "-E", "-frewrite-includes"]).arg(&input))?;
        Ok(settle_paths(&text, work.path(), Path::new(OsStr::from_bytes(&source.folder))))
    }

    pub(crate) fn build(&self, input: BuildInput, device: &OpenClDevice) -> Result<Built, String> {
        let (mut sources, mut modules, mut built) = (Vec::new(), Vec::new(), Built::default());
        let mut pending = vec![input];
        let mut link_options = None;
        while let Some(input) = pending.pop() {
            match input {
                BuildInput::Source(source) => sources.push(source),
                BuildInput::Module { code, load } => {
                    modules.push(code);
                    built.load.constants.extend(load.constants);
                    built.load.options = load.options;
                }
                BuildInput::Binary(code) | BuildInput::Ptx(Ptx { code, .. }) => modules.push(code),
                BuildInput::Compiled { code, text, options } => {
                    return Ok(by_driver(&code, text, options));
                }
                BuildInput::Link { parts, options } => {
                    pending.extend(parts.into_iter().rev());
                    link_options.get_or_insert(options);
                }
            }
        }
        let work = tempfile::tempdir_in(&self.scratch).map_err(failed)?;
        if let Some(first) = sources.first() {
            built.load.options = flags::for_driver(&first.options);
            built.needs_even_groups = sources.iter().any(|s| flags::needs_even_groups(&s.options));
            modules.push(self.compile(&sources, device, work.path(), &mut built.origin)?);
        }
        if let Some(options) = link_options {
            built.load.options += &format!(" {}", flags::for_driver(&options));
        }
        built.code = match <[_; 1]>::try_from(modules) {
            Ok([only]) => only,
            Err(several) => self.link(&several, work.path())?,
        };
        Ok(built)
    }

    fn compile(
        &self,
        sources: &[Source],
        device: &OpenClDevice,
        work: &Path,
        origin: &mut Origin,
    ) -> Result<Vec<u8>, String> {
        let (clang, translator) = (self.tools().clang.as_ref()?, self.tools().translator.as_ref()?);
        for source in sources {
            let text = source.expanded.as_ref().unwrap_or(&source.text);
            fs::write(work.join(name_of(source)), without_mark(text)).map_err(failed)?;
            let headers =
                source.headers.iter().map(|(name, text)| (format!("{HEADERS}/{name}"), text));
            for (name, text) in headers.chain([(name_of(source), &source.text)]) {
                origin.add_source(name, text);
            }
        }
        let may_optimise = !sources.iter().any(|source| source.options.contains("-cl-opt-disable"));
        let mut first_failure = None;
        for attempt in ATTEMPTS.into_iter().filter(|attempt| may_optimise || !attempt.optimises) {
            to_bitcode(clang, sources, device, attempt, work)?;
            let mut command = translator.command();
            command.current_dir(work).args(flags::for_translator(device));
            if let Err(failure) = translator.run(command.args(["all.bc", "-o", "all.spv"])) {
                first_failure.get_or_insert(failure);
                continue;
            }
            let loss = attempt.loss;
            origin.notes.extend(first_failure.map(|why| format!("compiled {loss}, since {why}")));
            origin.build = Some(Build {
                compiler: clang.version(),
                options: sources[0].options.clone(),
                optimisation: Some(if attempt.optimises { "2" } else { "0" }.into()),
            });
            return fs::read(work.join("all.spv")).map_err(failed);
        }
        Err(first_failure.unwrap_or_default())
    }

    fn link(&self, modules: &[Vec<u8>], work: &Path) -> Result<Vec<u8>, String> {
        let linker = self.tools().linker.as_ref()?;
        let mut command = linker.command();
        // The driver supplies built-in functions, so some imports stay open.
        command.current_dir(work).args(["--allow-partial-linkage", "--use-highest-version"]);
        for (at, code) in modules.iter().enumerate() {
            fs::write(work.join(format!("{at}.spv")), code).map_err(failed)?;
            command.arg(format!("{at}.spv"));
        }
        linker.run(command.args(["-o", "linked.spv"]))?;
        fs::read(work.join("linked.spv")).map_err(failed)
    }
}

/// The module that NVIDIA's driver has made of `text`.
fn by_driver(ptx: &[u8], text: Vec<u8>, options: String) -> Built {
    let mut built = Built { code: ptx.into(), ..Built::default() };
    if !text.is_empty() {
        let source = Source { text, ..Source::default() };
        // The driver's line tables have this one name for the text of every program.
        let named = format!("{}\"", name_of(&source));
        built.code = String::from_utf8_lossy(ptx).replace("<kernel>\"", &named).into();
        built.origin.add_source(name_of(&source), &source.text);
    }
    built.load.options.clone_from(&options);
    let compiler = "NVIDIA's OpenCL driver".into();
    built.origin.build = Some(Build { compiler, options, optimisation: None });
    built
}

/// Compiles `sources` to `all.bc`. Each takes in those before it, so calls between them inline.
fn to_bitcode(
    clang: &Tool,
    sources: &[Source],
    device: &OpenClDevice,
    attempt: Attempt,
    work: &Path,
) -> Result<(), String> {
    for (at, source) in sources.iter().enumerate() {
        let compile = |standard: Option<&str>| {
            let mut command = clang.command();
            command.current_dir(work).args(flags::for_device(device));
            command.args(flags::for_clang(&source.options, false)).args(standard);
            // With C99's rules, an `inline` function that is not inlined has no body.
            command.args(["-c", "-emit-llvm", "-fgnu89-inline", "-fdebug-compilation-dir="]);
            command.arg(format!("-fdebug-prefix-map={}=", work.display()));
            command.arg(if attempt.optimises { "-O2" } else { "-O0" });
            if !attempt.vectorises {
                command.args(["-fno-vectorize", "-fno-slp-vectorize"]);
            }
            command.args(attempt.has_lines.then_some("-gline-tables-only"));
            if at > 0 {
                command.args(["-Xclang", "-mlink-bitcode-file", "-Xclang", "all.bc"]);
            }
            clang.run(command.arg(name_of(source)).args(["-o", "all.bc"]))
        };
        // Some drivers take OpenCL C 3.0 without being asked, and this source passed the driver.
        compile(None).or_else(|failure| match source.options.contains("-cl-std=") {
            true => Err(failure),
            false => compile(Some("-cl-std=CL3.0")).map_err(|_| failure),
        })?;
    }
    Ok(())
}

/// A name for text that has none. Reports join lines by file name, so it follows the content.
fn name_of(source: &Source) -> String {
    format!("program-{:.8}.cl", Key::of(&[&source.text]).to_string())
}

fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Makes the paths in line markers hold in any run: real files absolute, and ours without `work`.
fn settle_paths(text: &[u8], work: &Path, folder: &Path) -> Vec<u8> {
    let mut settled = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let marker = str::from_utf8(line).ok().filter(|line| line.starts_with("# "));
        match marker.map(|line| line.splitn(3, '"').collect::<Vec<_>>()).as_deref() {
            Some([number, path, rest]) if !path.starts_with('<') => {
                let whole: PathBuf = folder.join(path).components().collect();
                let path = whole.strip_prefix(work).unwrap_or(&whole).display();
                settled.extend(format!("{number}\"{path}\"{rest}").bytes());
            }
            _ => settled.extend(line),
        }
    }
    settled
}
