//! `-` in place of a file.

/// Whether `path` stands for standard input or standard output.
pub(super) fn is_dash(path: &std::path::Path) -> bool {
    path.as_os_str() == "-"
}
