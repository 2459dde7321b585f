//! Sorts an application's build options by who must be told of them.

use super::dialect::Dialect;

/// They shape the code that clang writes, and the driver may act on them again.
const FOR_BOTH: [&str; 8] = [
    "-cl-single-precision-constant",
    "-cl-opt-disable",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
    "-cl-uniform-work-group-size",
];

/// They are of the specification, and only the driver can act on them.
const FOR_DRIVER: [&str; 3] =
    ["-cl-denorms-are-zero", "-cl-fp32-correctly-rounded-divide-sqrt", "-cl-no-subgroup-ifp"];

/// They shape messages, queries or what may be linked. The application's own build has met them.
const FOR_ORIGINAL: [&str; 7] = [
    "-w",
    "-Werror",
    "-g",
    "-cl-kernel-arg-info",
    "-cl-strict-aliasing",
    "-create-library",
    "-enable-link-options",
];

/// They let a compiler round as it likes.
const INEXACT: [&str; 2] = ["-cl-unsafe-math-optimizations", "-cl-fast-relaxed-math"];

const STANDARD: &str = "-cl-std=";

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    /// Each `-D` and `-U`, as one word.
    pub(super) macros: Vec<String>,
    /// The folder of each `-I`.
    pub(super) folders: Vec<String>,
    /// All others that matter, in order. The driver gets them with the SPIR-V.
    pub(super) for_driver: Vec<String>,
}

impl Options {
    pub(super) fn parse(text: &str, dialect: Dialect) -> Self {
        let (mut options, mut words) = (Self::default(), dialect.words(text).into_iter());
        while let Some(mut word) = words.next() {
            if matches!(&*word, "-D" | "-U" | "-I") {
                word.extend(words.next());
            }
            if let Some(folder) = word.strip_prefix("-I") {
                options.folders.push(folder.trim_start().into());
            } else if word.starts_with("-D") || word.starts_with("-U") {
                options.macros.push(word);
            } else if !FOR_ORIGINAL.contains(&&*word) {
                options.for_driver.push(word);
            }
        }
        options
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.for_driver.iter().any(|word| word == option)
    }

    /// As in "CL3.0", unless it is left to the driver.
    pub(super) fn standard(&self) -> Option<&str> {
        self.for_driver.iter().rev().find_map(|word| word.strip_prefix(STANDARD))
    }

    pub(super) fn for_clang(&self) -> impl Iterator<Item = &String> {
        self.macros.iter().chain(self.for_driver.iter().filter(|word| FOR_BOTH.contains(&&***word)))
    }

    /// The option, if there is one, under which two compilers need not give the same bits.
    pub(super) fn inexact(&self) -> Option<&'static str> {
        INEXACT.into_iter().find(|option| self.has(option))
    }

    /// Those that bbprof does not know.
    pub(super) fn of_vendor(&self) -> impl Iterator<Item = &String> {
        self.for_driver.iter().filter(|word| !is_in_code(word) && !FOR_DRIVER.contains(&&***word))
    }
}

/// Whether a module that was compiled with the option `word` keeps its meaning without it.
pub(super) fn is_in_code(word: &str) -> bool {
    FOR_BOTH.contains(&word) || word.starts_with(STANDARD)
}
