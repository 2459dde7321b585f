//! Finds the names whose meaning a source leaves to the compiler.

use std::collections::{BTreeSet, HashMap, HashSet};

/// What a condition may apply to a name. They are not macros, so they can only be compared.
const OPERATORS: [&str; 11] = [
    "__has_attribute",
    "__has_builtin",
    "__has_c_attribute",
    "__has_cpp_attribute",
    "__has_extension",
    "__has_feature",
    "__is_identifier",
    "__is_target_arch",
    "__is_target_environment",
    "__is_target_os",
    "__is_target_vendor",
];

/// They are part of the language, or mean something else in each place.
const NOT_ASKED: [&str; 17] = [
    "defined",
    "_Pragma",
    "__attribute__",
    "__BASE_FILE__",
    "__COUNTER__",
    "__DATE__",
    "__FILE__",
    "__FILE_NAME__",
    "__INCLUDE_LEVEL__",
    "__LINE__",
    "__TIME__",
    "__TIMESTAMP__",
    "__VA_ARGS__",
    "__VA_OPT__",
    "__building_module",
    "__CLANG_REWRITTEN_INCLUDES",
    "__CLANG_REWRITTEN_SYSTEM_INCLUDES",
];

#[derive(Debug, Default)]
pub(in crate::source) struct Questions {
    /// The names that conditions depend on, and each operator with a name, as in `__has_builtin(x)`.
    pub(super) tested: BTreeSet<String>,
    /// Names in the code that look like a compiler's own, such as `__clang_major__`.
    pub(super) used: BTreeSet<String>,
}

impl Questions {
    /// Those of `text`, in all its branches, under the `-D` and `-U` options `macros`.
    pub(in crate::source) fn of(text: &[u8], macros: &[String]) -> Self {
        let code = without_comments_and_strings(&String::from_utf8_lossy(text));
        let mut program = Program::default();
        for option in macros {
            program.define(names(option.get(2..).unwrap_or_default()), true);
        }
        code.lines().for_each(|line| program.read(line));
        program.questions()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &String> {
        self.tested.union(&self.used)
    }
}

#[derive(Default)]
struct Program<'a> {
    /// The names in all definitions of each macro.
    bodies: HashMap<&'a str, Vec<&'a str>>,
    /// The macros that were defined outside any condition, each with the conditions before that.
    settled: HashMap<&'a str, usize>,
    /// The macros that join tokens with `##`.
    joining: HashSet<&'a str>,
    conditions: Vec<Condition<'a>>,
    depth: usize,
    predefined: BTreeSet<&'a str>,
}

struct Condition<'a> {
    names: Vec<&'a str>,
    /// Whether the values of its names matter, which they do not for `#ifdef`.
    expands: bool,
}

impl<'a> Program<'a> {
    fn read(&mut self, line: &'a str) {
        self.predefined.extend(names(line).filter(|name| looks_predefined(name)));
        let line = line.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let Some(directive) = line.strip_prefix('#') else { return };
        let mut words = names(directive);
        match words.next().unwrap_or_default() {
            "define" => {
                self.joining.extend(words.clone().next().filter(|_| directive.contains("##")));
                self.define(words, self.depth == 0);
            }
            "endif" => self.depth = self.depth.saturating_sub(1),
            kind @ ("if" | "ifdef" | "ifndef" | "elif" | "elifdef" | "elifndef") => {
                self.depth += usize::from(kind.starts_with("if"));
                let expands = !kind.ends_with("def");
                self.conditions.push(Condition { names: words.collect(), expands });
            }
            _ => {}
        }
    }

    fn define(&mut self, mut words: impl Iterator<Item = &'a str>, is_certain: bool) {
        let Some(name) = words.next() else { return };
        self.bodies.entry(name).or_default().extend(words);
        if is_certain {
            self.settled.entry(name).or_insert(self.conditions.len());
        }
    }

    /// The names that `condition` may come to hold as its macros expand.
    fn reach(&self, condition: &Condition<'a>) -> HashSet<&'a str> {
        let (mut reached, mut pending) = (HashSet::new(), condition.names.clone());
        while let Some(name) = pending.pop() {
            if reached.insert(name) && condition.expands {
                pending.extend(self.bodies.get(name).into_iter().flatten());
            }
        }
        reached
    }

    fn questions(&self) -> Questions {
        let mut tested = BTreeSet::new();
        for (at, condition) in self.conditions.iter().enumerate() {
            let reached = self.reach(condition);
            let is_open = |name: &&str| self.settled.get(name).is_none_or(|&since| since > at);
            for name in reached.iter().copied().filter(is_open).filter(|name| is_asked(name)) {
                let operators = OPERATORS.iter().filter(|operator| reached.contains(*operator));
                tested.extend(operators.map(|operator| format!("{operator}({name})")));
                tested.insert(name.into());
            }
            if condition.expands && !self.joining.is_disjoint(&reached) {
                // Any two of them may make a name.
                let parts = || reached.difference(&self.joining);
                let pairs = parts().flat_map(|a| parts().map(move |b| format!("{a}{b}")));
                tested.extend(pairs.filter(|name| is_open(&&**name) && is_asked(name)));
            }
        }
        let used = self.predefined.iter().filter(|name| !self.bodies.contains_key(*name));
        let used = used.filter(|name| is_asked(name)).map(|&name| name.into()).collect();
        Questions { tested, used }
    }
}

fn is_asked(name: &str) -> bool {
    !NOT_ASKED.contains(&name) && !name.starts_with("__has_") && !name.starts_with("__is_")
}

fn looks_predefined(name: &str) -> bool {
    name.starts_with("__") && name.ends_with("__")
        || ["CL_", "FP_", "POCL_"].iter().any(|start| name.starts_with(start))
}

/// The identifiers in `code`.
pub(super) fn names(code: &str) -> impl Iterator<Item = &str> + Clone {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
    // A dot belongs to a number, as in `1.f`, and parts names.
    let tokens = code.split(move |c| !is_part(c) && c != '.');
    let words = tokens.filter(|token| !token.starts_with(|c: char| c.is_ascii_digit()));
    let words = words.flat_map(|token| token.split('.'));
    words.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

/// `text`, with its continued lines joined, and a space for each comment and quoted constant.
pub(super) fn without_comments_and_strings(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\\\n", "");
    let (mut code, mut rest) = (String::with_capacity(text.len()), &*text);
    while let Some(at) = rest.find(['/', '"', '\'']) {
        code += &rest[..at];
        rest = &rest[at..];
        let (length, stand_in) = match rest.as_bytes() {
            [b'/', b'/', ..] => (rest.find('\n'), ' '),
            [b'/', b'*', ..] => (rest[2..].find("*/").map(|end| end + 4), ' '),
            [b'/', ..] => (Some(1), '/'),
            quoted => (Some(quoted_length(quoted)), ' '),
        };
        code.push(stand_in);
        rest = length.and_then(|length| rest.get(length..)).unwrap_or_default();
    }
    code + rest
}

/// How long the constant is that `text` starts with. A lone quote, as in a dead branch, is just that.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at).filter(|&&byte| byte != b'\n') {
        if Some(&byte) == text.first() {
            return at + 1;
        }
        at += if byte == b'\\' { 2 } else { 1 };
    }
    1
}

#[cfg(test)]
mod tests {
    use super::Questions;

    fn asked(text: &str, macros: &[&str]) -> String {
        let macros = Vec::from_iter(macros.iter().map(|&word| word.into()));
        let questions = Questions::of(text.as_bytes(), &macros);
        Vec::from_iter(questions.all().cloned()).join(" ")
    }

    #[test]
    fn conditions_are_followed_through_macros_and_options() {
        let text = "#define A (B + 1.f)\n#if A > 0x1f && defined(C) || N\n#elif D\n#endif";
        assert_eq!(asked(text, &["-DN=E"]), "B C D E");
    }

    #[test]
    fn a_name_is_open_until_it_is_defined_for_certain() {
        let text = "#ifndef A\n#define B\n#endif\n#define A\n#define C\n#if A || B || C\n#endif";
        assert_eq!(asked(text, &[]), "A B");
    }

    #[test]
    fn comments_strings_and_continued_lines_are_read_as_a_compiler_does() {
        let text = "\u{feff}#ifdef A // B\r\n/*\n#if C\n*/ # /* D */ if E \\\r\n + F\n\
                    \"/*\\\"\" '\"' isn't\n#ifdef G\n";
        assert_eq!(asked(text, &[]), "A E F G");
    }

    #[test]
    fn operators_and_predefined_names_in_code_are_found() {
        let text = "#define HAS(x) __has_builtin(x)\n#if HAS(y)\n#endif\n__clang__ + __LINE__ + z";
        assert_eq!(asked(text, &[]), "__clang__ __has_builtin(x) __has_builtin(y) x y");
    }
}
