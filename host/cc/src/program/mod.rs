//! From a command line to its files.

mod compile;
mod module;
mod parts;
mod rules;
mod tools;

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol};
use tempfile::TempDir;

pub use tools::Tools;

use crate::arguments::{Emit, Goal, Input, Invocation};
use crate::error::{Error, Result, of_file};
use parts::Part;
use tools::Work;

/// The syntax tree of a long expression is deep.
const STACK_BYTES: usize = 1 << 30;

/// What is left for the caller to do.
#[non_exhaustive]
pub struct Built {
    /// The program, if one was linked. Without `-o`, that of `--run` lasts as long as this does.
    pub program: Option<PathBuf>,
    /// What `-E` or `--emit` has made, with the file that `-o` names for it.
    pub piece: Option<(Vec<u8>, Option<PathBuf>)>,
    _folder: TempDir,
}

/// Builds what `invocation` asks for. `say` gets warnings and notes.
pub fn build(
    invocation: &Invocation,
    tools: &Tools,
    say: &mut (dyn FnMut(String) + Send),
) -> Result<Built> {
    std::thread::scope(|scope| {
        let worker =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || {
                let folder = tempfile::tempdir().map_err(of_file(std::env::temp_dir()))?;
                let (program, piece) =
                    Work { tools, folder: folder.path(), say }.build(invocation)?;
                Ok(Built {
                    program,
                    piece: piece.map(|own| (own, invocation.output.clone())),
                    _folder: folder,
                })
            });
        worker
            .map_err(of_file("a thread"))?
            .join()
            .unwrap_or_else(|payload| std::panic::resume_unwind(payload))
    })
}

fn object_of(source: &Path) -> PathBuf {
    Path::new(source.file_name().unwrap_or_default()).with_extension("o")
}

/// Such code would start GCC's threads, and ask our runtime for their numbers.
fn refuse_directives_of_gcc(linked: &[u8]) -> Result<()> {
    let file = object::File::parse(linked)
        .map_err(|cause| Error::Unreadable("what the linker wrote", cause.into()))?;
    let needed = file.dynamic_symbols().filter(|own| own.is_undefined());
    let mut names = needed.filter_map(|own| own.name().ok());
    match names.find(|name| name.starts_with("GOMP_") || name.starts_with("GOACC_")) {
        Some(name) => Err(Error::Usage(format!(
            "an object needs {name}, so GCC compiled its directives\n\
             help: compile it with `bbprof cc`, or have GCC link it into a shared library"
        ))),
        None => Ok(()),
    }
}

impl Work<'_> {
    fn build(&mut self, invocation: &Invocation) -> Result<(Option<PathBuf>, Option<Vec<u8>>)> {
        let identity = |path: &Path| path.metadata().map(|own| (own.dev(), own.ino()));
        let output = invocation.output.as_deref();
        for source in invocation.sources() {
            let own = identity(source).map_err(of_file(source))?;
            if output.is_some_and(|output| identity(output).is_ok_and(|other| other == own)) {
                return Err(Error::Usage(format!(
                    "the output would replace the input {}",
                    source.display()
                )));
            }
        }
        rules::HEADERS.iter().try_for_each(|(name, text)| self.write(name, text).map(drop))?;
        let piece = match invocation.goal {
            Goal::Objects => {
                invocation.sources().try_for_each(|source| {
                    self.compile(invocation, source, output.unwrap_or(&object_of(source)))
                })?;
                return Ok((None, None));
            }
            Goal::Program => {
                let otherwise = if invocation.run.is_some() {
                    self.folder.join("program")
                } else {
                    "a.out".into()
                };
                let program = output.map_or(otherwise, Path::to_owned);
                return self.link(invocation, &program).map(|()| (Some(program), None));
            }
            Goal::Preprocessed => {
                let mut command = self.preprocessor(invocation);
                let text = self.run(command.arg("-E").args(invocation.sources()))?;
                invocation.rule_file().iter().try_for_each(|file| self.mend_rule(file))?;
                if invocation.has("-M") { self.without_headers(text) } else { text }
            }
            Goal::Piece(emit) => self.piece(invocation, emit)?,
        };
        Ok((None, Some(piece)))
    }

    fn piece(&mut self, invocation: &Invocation, emit: Emit) -> Result<Vec<u8>> {
        let (mut text, mut parts) = (String::new(), Vec::new());
        for input in &invocation.inputs {
            match input {
                Input::Source(source) => {
                    let mut translation = self.translate(invocation, source, &object_of(source))?;
                    text.extend(["/* For the host. */\n", &translation.host]);
                    text.extend(
                        translation
                            .device
                            .iter()
                            .flat_map(|(own, _)| ["\n/* For the device. */\n", own]),
                    );
                    parts.extend(if emit == Emit::C {
                        None
                    } else {
                        self.device_part(invocation, &mut translation)?
                    });
                }
                Input::Other(path)
                    if Path::new(path).extension().is_some_and(|ending| ending == "o") =>
                {
                    parts.extend(Part::all_in(&fs::read(path).map_err(of_file(path))?)?);
                }
                Input::Other(_) => {}
            }
        }
        Ok(match emit {
            Emit::C => text.into(),
            _ if parts.iter().all(|part| part.manifest.kernels.is_empty()) => {
                return Err(Error::Usage("there is no region, and so no kernel".into()));
            }
            Emit::Llvm => self.module(&parts)?.llvm,
            Emit::Spirv => self.module(&parts)?.spirv,
        })
    }

    /// Links twice. The first time shows which objects the linker takes, and so which kernels there are.
    fn link(&mut self, invocation: &Invocation, program: &Path) -> Result<()> {
        let mut inputs = Vec::<OsString>::new();
        for (at, input) in invocation.inputs.iter().enumerate() {
            inputs.push(match input {
                Input::Source(source) => {
                    let object = self.folder.join(format!("{at}.o"));
                    self.compile(invocation, source, &object)?;
                    object.into()
                }
                Input::Other(word) => word.clone(),
            });
        }
        // CMake would keep a name in `.a`, from the output of `-v`, as a library for later links.
        let runtime =
            self.write("runtime", include_bytes!(concat!(env!("OUT_DIR"), "/libbbprof_cc.a")))?;
        let linker = |work: &Self, image: Option<PathBuf>, output: &Path| {
            let mut command = work.clang();
            command
                .args(&invocation.for_host)
                .args(image)
                .args(&inputs)
                .arg(&runtime)
                .args(["-lpthread", "-ldl", "-o"])
                .arg(output);
            command
        };
        let first = self.folder.join("first");
        // What is missing stays in its symbols, and the second time reports it.
        self.run(linker(self, None, &first).arg("-Wl,-E,--unresolved-symbols=ignore-all"))?;
        let linked = fs::read(&first).map_err(of_file(&first))?;
        refuse_directives_of_gcc(&linked)?;
        let (parts, mut image) = (Part::all_in(&linked)?, None);
        if parts.iter().any(|part| !part.manifest.kernels.is_empty()) {
            let text = self.module(&parts)?.image()?;
            let (source, object) =
                (self.write("image.c", text)?, image.insert(self.folder.join("image.o")));
            self.run(self.clang().args(["-w", "-fPIC", "-c", "-o"]).arg(object).arg(source))?;
        }
        self.run(&mut linker(self, image, program)).map(drop)
    }
}
