//! Repeats a driver's answers to clang, in a header that comes after clang's own.

use super::probe::Answers;
use super::scan::{Questions, names, without_comments_and_strings};

/// Starts the error that clang gives for an operator that it answers otherwise than the driver.
const DIFFERS: &str = "bbprof: differs: ";
/// How the names start that any compiler of OpenCL C may define.
const STANDARD: [&str; 7] =
    ["__OPENCL_", "__opencl_c_", "cl_khr_", "CL_VERSION_", "M_", "FLT_", "DBL_"];

/// The header for a source with `questions`. With `is_partial` the source may have more of them.
pub(in crate::source) fn prelude(
    answers: &Answers,
    questions: &Questions,
    options: &[String],
    is_partial: bool,
) -> String {
    let given = Vec::from_iter(options.iter().filter_map(|word| names(word.get(2..)?).next()));
    let line = |(name, value): (&String, &Option<String>)| {
        let is_tested = questions.tested.contains(name);
        match value {
            _ if name.contains('(') => is_tested.then(|| comparison(name, value.is_some())),
            _ if given.contains(&&**name) => None,
            None => (is_tested || is_partial).then(|| format!("#undef {name}\n")),
            Some(value) => (is_tested || is_partial || questions.used.contains(name))
                .then(|| definition(name, value)),
        }
    };
    answers.values.iter().filter_map(line).collect()
}

fn comparison(test: &str, holds: bool) -> String {
    format!("#if !{test} == {}\n#error {DIFFERS}{test}\n#endif\n", u8::from(holds))
}

fn definition(name: &str, value: &str) -> String {
    if names(&without_comments_and_strings(value)).next().is_none() {
        return format!("#undef {name}\n#define {name} {value}\n");
    }
    // It leans on the driver's own headers, so clang's way to say the same is better. PoCL renames
    // built-in functions. A macro with parameters shows as its name, and fails where it is called.
    let value = if value.strip_prefix("_cl_") == Some(name) { name } else { value };
    format!("#ifndef {name}\n#define {name} {value}\n#endif\n")
}

/// The test that clang's error `gist` is about, if it comes from the prelude.
pub(in crate::source) fn failed_operator(gist: &str) -> Option<&str> {
    Some(gist.split_once(DIFFERS)?.1)
}

/// The names among `questions` that the driver defines, and that no standard asks of it.
pub(in crate::source) fn vendors_names<'a>(
    answers: &Answers,
    questions: &'a Questions,
) -> Vec<&'a str> {
    let is_vendors = |name: &&str| {
        answers.value(name).is_some() && !STANDARD.iter().any(|start| name.starts_with(start))
    };
    questions.tested.iter().map(String::as_str).filter(is_vendors).collect()
}
