//! Keeps users' text from steering a terminal.

/// `text` with its control characters spelled out, so that it cannot steer a terminal.
pub(crate) fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match bbprof_report::steers(c) && c != '\n' && c != '\t' {
            true => safe.extend(c.escape_debug()),
            false => safe.push(c),
        }
    }
    safe
}
