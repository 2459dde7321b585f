//! Names kernels in the notes of a profile.

use bbprof_analysis::names::{brief, clipped, demangle};

/// The most kernels that a note names.
const MOST: usize = 12;

/// The names as a programmer wrote them, with commas between.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(MOST).map(|name| clipped(&brief(&demangle(name)), 60));
    let list = Vec::from_iter(shown).join(", ");
    match names.count() {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}

/// A pattern for just these kernels, as one word for a shell, unless they are too many.
pub(crate) fn pattern(names: &[&str]) -> Option<String> {
    let literal = |name: &&str| {
        let escape = |c: char| match c {
            c if c.is_ascii_alphanumeric() || c == '_' => c.to_string(),
            '$' | '.' => format!("\\{c}"),
            c => format!("\\x{{{:x}}}", u32::from(c)),
        };
        String::from_iter(name.chars().map(escape))
    };
    match &Vec::from_iter(names.iter().map(literal))[..] {
        [only] => Some(format!("'^{only}$'")),
        all => (all.len() <= MOST).then(|| format!("'^({})$'", all.join("|"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_one_word_and_matches_only_its_kernels() {
        let names = ["main$_omp_fn$0", "it's (a|b) \u{1b}\n", "a.b"];
        let word = pattern(&names).unwrap();
        let inner = word.strip_prefix('\'').unwrap().strip_suffix('\'').unwrap();
        assert!(inner.chars().all(|c| c.is_ascii_graphic() && c != '\''), "{inner}");
        let regex = regex_lite::Regex::new(inner).unwrap();
        assert!(names.iter().all(|name| regex.is_match(name)));
        assert!(!["a_b", "a.bc", "main"].iter().any(|name| regex.is_match(name)));
    }
}
