//! Keeps users' text from being obeyed by whatever shows it.

/// Whether `c` is a control character, or changes the direction of text.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The same JSON, safe to show in a terminal: JSON lets some control characters stand in strings.
pub fn inert_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c > '~' && is_terminal_control(c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe + "\n"
}

/// `text` on one line, with whatever could steer a terminal spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_terminal_control(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `line` with spaces for its tabs.
pub fn expand_tabs(line: &str) -> String {
    let (mut expanded, mut column) = (String::new(), 0);
    for c in line.chars() {
        let (shown, width) = if c == '\t' { (' ', 4 - column % 4) } else { (c, 1) };
        expanded.extend(std::iter::repeat_n(shown, width));
        column += width;
    }
    expanded
}
