//! What the OpenCL specification leaves to a driver's front end, and no probe can ask.

use bbprof_protocol::OpenClDevice;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Pocl,
    /// That of opencl-clang, Intel's front end. It stands for any other driver too.
    Intel,
}

impl Dialect {
    pub(super) fn of(device: &OpenClDevice) -> Self {
        if device.is_pocl() { Self::Pocl } else { Self::Intel }
    }

    /// Splits build options. Double quotes hold spaces together, and are not part of a word.
    pub(super) fn words(self, options: &str) -> Vec<String> {
        let (mut words, mut word, mut is_quoted) = (Vec::new(), String::new(), false);
        let mut rest = options.chars();
        while let Some(next) = rest.next() {
            let is_gap = match self {
                Self::Pocl => next.is_ascii_whitespace() && !(is_quoted && next == ' '),
                Self::Intel => matches!(next, ' ' | '\t') && !is_quoted,
            };
            match next {
                '"' => is_quoted = !is_quoted,
                '\\' if self == Self::Intel => word.extend(rest.next()),
                _ if is_gap => words.push(std::mem::take(&mut word)),
                _ => word.push(next),
            }
        }
        words.push(word);
        words.retain(|word| !word.trim().is_empty());
        words
    }

    /// The inverse of [`Self::words`], for words without double quotes.
    pub(super) fn line<'a>(self, words: impl IntoIterator<Item = &'a String>) -> String {
        let quoted = |word: &String| {
            let word = if self == Self::Intel { word.replace('\\', "\\\\") } else { word.clone() };
            if word.contains(' ') { format!("\"{word}\"") } else { word }
        };
        Vec::from_iter(words.into_iter().map(quoted)).join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::Dialect::{Intel, Pocl};

    #[test]
    fn quotes_group_and_vanish() {
        for dialect in [Pocl, Intel] {
            let words = dialect.words(" -DA=\"double\"  -D\"B=1 + 2\"\t-DC=a\"b c\"d ");
            assert_eq!(words, ["-DA=double", "-DB=1 + 2", "-DC=ab cd"]);
            assert_eq!(dialect.words(&dialect.line(&words)), words);
        }
    }

    #[test]
    fn backslashes_and_newlines_differ() {
        let options = "-DA=\\\"s\\\" -DB=1\n-DC";
        assert_eq!(Pocl.words(options), ["-DA=\\s\\", "-DB=1", "-DC"]);
        assert_eq!(Intel.words(options), ["-DA=\"s\"", "-DB=1\n-DC"]);
    }
}
