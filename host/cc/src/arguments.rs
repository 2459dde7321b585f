//! A command line as for `cc`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::directive::is_among;
use crate::error::{Error, Result};
use crate::source::Standard;

/// Options whose value is the next word.
const WITH_VALUE: &str = "-I -D -U -L -include -imacros -isystem -iquote -idirafter -MF -MT -MQ -Xlinker -Xclang -mllvm -u -z -T --sysroot -target";
const FOR_PREPROCESSOR: [&str; 9] =
    ["-I", "-D", "-U", "-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-M"];
const FOR_LINKER: [&str; 9] =
    ["-l", "-L", "-Wl,", "-Xlinker", "-shared", "-static", "-rdynamic", "-fuse-ld", "-no-pie"];
/// These change what C means, so the device's code gets them too.
const FOR_DEVICE: &str = "-ffast-math -fno-fast-math -funsigned-char -fsigned-char -fwrapv -fno-strict-aliasing -ffp-contract -ffinite-math-only -std -ansi";

/// Build systems name these for OpenMP and OpenACC. Their routines would stand in for those of our runtime.
const OTHER_RUNTIMES: &str = "gomp omp iomp5 omptarget";

/// A piece of the translation, to show in place of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit {
    /// The module of all kernels.
    Spirv,
    /// That module as LLVM's text, once optimised.
    Llvm,
    /// The C for the host and for the device.
    C,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Goal {
    #[default]
    Program,
    Objects,
    Preprocessed,
    Piece(Emit),
}

/// A word for the linker, in its place among the others.
#[derive(Debug)]
pub(crate) enum Input {
    Source(PathBuf),
    Other(OsString),
}

impl Input {
    fn is_other_runtime(&self) -> bool {
        let Self::Other(word) = self else { return false };
        let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
        let library = ["-l:lib", "-l", "lib"].iter().find_map(|start| name.strip_prefix(start));
        let ending = library.map(|own| own.split_once('.').unwrap_or((own, "so")));
        ending.is_some_and(|(stem, ending)| {
            is_among(stem, OTHER_RUNTIMES) && (ending == "a" || ending.starts_with("so"))
        })
    }
}

/// What to build.
#[derive(Debug, Default)]
pub struct Invocation {
    pub(crate) goal: Goal,
    pub(crate) output: Option<PathBuf>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) for_preprocessor: Vec<OsString>,
    pub(crate) for_host: Vec<OsString>,
    pub(crate) for_device: Vec<OsString>,
    /// The kind of directive to keep where a statement has both, and those to leave out everywhere.
    pub(crate) preferred: Option<Standard>,
    pub(crate) unwanted: Vec<Standard>,
    pub(crate) explains: bool,
    /// With `--run`, the program's arguments.
    pub run: Option<Vec<OsString>>,
}

impl Invocation {
    /// Reads the words after `bbprof cc`.
    pub fn parse(words: &[OsString]) -> Result<Self> {
        let (mut own, mut words, mut wanted) = (Self::default(), words.iter(), Vec::new());
        let (mut runs, mut arguments) = (false, None);
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            let mut value = || {
                words.next().cloned().ok_or_else(|| Error::Usage(format!("{text} needs a value")))
            };
            match &*text {
                "--" => arguments = Some(words.by_ref().cloned().collect()),
                "--run" => runs = true,
                "--explain" => own.explains = true,
                "--emit" => own.goal = piece(&value()?.to_string_lossy())?,
                _ if text.starts_with("--emit=") => own.goal = piece(&text[7..])?,
                "-c" if own.goal == Goal::Program => own.goal = Goal::Objects,
                "-c" => {}
                "-E" | "-M" | "-MM" => {
                    own.goal = Goal::Preprocessed;
                    own.for_preprocessor.push(word.clone());
                }
                "-o" => own.output = Some(value()?.into()),
                _ if text.starts_with("-o") => {
                    own.output = Some(OsStr::from_bytes(&word.as_bytes()[2..]).into())
                }
                "-fopenacc" | "-acc" => wanted.push(Standard::OpenAcc),
                "-fopenmp" | "-mp" => wanted.push(Standard::OpenMp),
                "-fno-openacc" => own.unwanted.push(Standard::OpenAcc),
                "-fno-openmp" => own.unwanted.push(Standard::OpenMp),
                _ if is_among(&text, "- -S -x -m32 -r -fshort-enums -fpack-struct")
                    || text.starts_with("-foffload")
                    || text.starts_with("-fopenmp") =>
                {
                    return Err(Error::Usage(format!(
                        "{text} is not supported\nhelp: leave it out; kernels are for any OpenCL device, and `--emit` shows the pieces"
                    )));
                }
                "-l" => {
                    let library = OsString::from_iter([word.clone(), value()?]);
                    own.inputs.push(Input::Other(library))
                }
                _ if is_among(&text, WITH_VALUE) => {
                    own.add_option(&text, vec![word.clone(), value()?])
                }
                _ if text.starts_with('-') => own.add_option(&text, vec![word.clone()]),
                _ => own.inputs.push(input(word)?),
            }
        }
        own.inputs.retain(|input| !input.is_other_runtime());
        own.preferred =
            wanted.first().copied().filter(|first| wanted.iter().all(|own| own == first));
        let problem = match (own.sources().count(), own.goal) {
            _ if own.inputs.is_empty() => "there is no input file",
            _ if arguments.is_some() && !runs => "the words after `--` are for `--run`",
            _ if runs && own.goal != Goal::Program => {
                "`--run` needs a whole program, so not -c, -E or --emit"
            }
            (0, Goal::Objects | Goal::Preprocessed | Goal::Piece(Emit::C)) => "there is no C file",
            (2.., Goal::Objects) if own.output.is_some() => {
                "with -c, -o names the object of just one file"
            }
            _ => return Ok(Self { run: runs.then(|| arguments.unwrap_or_default()), ..own }),
        };
        Err(Error::Usage(problem.into()))
    }

    fn add_option(&mut self, name: &str, words: Vec<OsString>) {
        if is_among(name.split('=').next().unwrap_or(name), FOR_DEVICE) {
            self.for_device.extend(words.iter().cloned());
        }
        match name {
            _ if FOR_PREPROCESSOR.iter().any(|start| name.starts_with(start)) => {
                self.for_preprocessor.extend(words)
            }
            _ if FOR_LINKER.iter().any(|start| name.starts_with(start))
                || is_among(name, "-u -z -T -s -pie") =>
            {
                self.inputs.extend(words.into_iter().map(Input::Other))
            }
            _ => self.for_host.extend(words),
        }
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Path> {
        self.inputs
            .iter()
            .filter_map(|input| if let Input::Source(path) = input { Some(&**path) } else { None })
    }

    /// Kernels are optimised unless that is turned off by name.
    pub(crate) fn optimises_kernels(&self) -> bool {
        self.for_host
            .iter()
            .rfind(|word| word.as_bytes().starts_with(b"-O"))
            .is_none_or(|word| word != "-O0")
    }
}

fn piece(name: &str) -> Result<Goal> {
    Ok(Goal::Piece(match name {
        "spirv" => Emit::Spirv,
        "llvm" => Emit::Llvm,
        "c" => Emit::C,
        _ => return Err(Error::Usage(format!("--emit takes spirv, llvm or c, not {name:?}"))),
    }))
}

fn input(word: &OsStr) -> Result<Input> {
    let path = Path::new(word);
    match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
        "c" | "i" => Ok(Input::Source(path.into())),
        ending if is_among(ending, "cc cpp cxx c++ cu cl f f90 f95 for h") => {
            Err(Error::Usage(format!(
                "{} is not C\nhelp: compile it with its own compiler, and pass its object",
                path.display()
            )))
        }
        _ => Ok(Input::Other(word.into())),
    }
}
