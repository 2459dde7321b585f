//! Keeps the sanitizers that an application was built with from taking offence at our library.

use std::path::Path;
use std::{env, fs};

/// What to add to their lists of options. A file of suppressions goes into `folder`.
pub(super) fn options(folder: &Path, library: &str) -> Vec<(&'static str, String)> {
    // AddressSanitizer otherwise refuses to start behind a preloaded library.
    let mut options = vec![("ASAN_OPTIONS", "verify_asan_link_order=0".into())];
    // ThreadSanitizer sees our allocations and copies, but not the locks around them.
    let (name, file) = ("TSAN_OPTIONS", folder.join("suppressions"));
    let ours = format!("called_from_lib:{library}\nrace:{library}\n");
    if fs::write(&file, [ours.into_bytes(), users_suppressions(name)].concat()).is_ok() {
        options.push((name, format!("suppressions='{}'", file.display())));
    }
    options
}

/// A sanitizer reads only one such file, so ours must hold the user's too.
fn users_suppressions(variable: &str) -> Vec<u8> {
    let options = env::var(variable).unwrap_or_default();
    let path = options.rsplit_once("suppressions=").and_then(|(_, rest)| {
        match rest.strip_prefix(['"', '\'']) {
            Some(quoted) => quoted.split(['"', '\'']).next(),
            None => rest.split([' ', ',', ':', '\n', '\t']).next(),
        }
    });
    path.and_then(|path| fs::read(path).ok()).unwrap_or_default()
}
