//! Follows `#line` directives, so that each counted line has the text that was compiled.

use std::collections::BTreeMap;

use super::unit::{name_of, without_mark};

/// A directive that names a later line gives its file no text.
const LAST_LINE: usize = 1 << 20;

/// The number and the file of a `#line 7 "name"`, or of a preprocessor's `# 7 "name"`.
fn directive(line: &[u8]) -> Option<(usize, Option<&str>)> {
    let rest = str::from_utf8(line.trim_ascii().strip_prefix(b"#")?).ok()?.trim_start();
    let rest = rest.strip_prefix("line").unwrap_or(rest).trim_start();
    let (number, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let name = rest.trim_start().strip_prefix('"').and_then(|rest| rest.split('"').next());
    Some((number.parse().ok()?, name))
}

/// `original`, with a file of its own for each part that a `#line` numbers anew without naming one.
/// Otherwise a preamble and the code after it would share their lines.
pub(super) fn with_parts_named(original: &[u8]) -> Vec<u8> {
    let text = without_mark(original);
    let (mut parts, mut is_named, mut all) = (1, false, Vec::with_capacity(text.len()));
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match directive(line) {
            Some((number, None)) if !is_named => {
                parts += 1;
                let name = name_of(original).replace(".cl", &format!("-{parts}.cl"));
                all.extend(format!("#line {number} \"{name}\"\n").bytes());
            }
            found => {
                is_named |= found.is_some();
                all.extend(line);
            }
        }
    }
    all
}

/// The names and texts of the files that `text`, which is called `name`, says it is made of.
pub(crate) fn files_of(name: &str, text: &str) -> Vec<(String, String)> {
    let (mut files, mut current, mut next) = (BTreeMap::<_, Vec<_>>::new(), name, 1);
    for line in text.split_inclusive('\n') {
        if let Some((number, named)) = directive(line.as_bytes()) {
            (current, next) = (named.map_or(current, |name| name.trim_start_matches("./")), number);
            continue;
        }
        if (1..=LAST_LINE).contains(&next) {
            let lines = files.entry(current).or_default();
            lines.resize(lines.len().max(next), "\n");
            lines[next - 1] = line;
        }
        next = next.saturating_add(1);
    }
    files.into_iter().map(|(name, lines)| (name.into(), lines.concat())).collect()
}
