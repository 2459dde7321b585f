//! Puts a source's headers in place, from where the driver would take them.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use bbprof_protocol::{Probe, Source};

use super::dialect::Dialect;
use super::error::Error;
use super::lines::with_parts_named;
use super::macros::{Lookup, Questions, Store};
use super::toolchain::Tool;
use super::unit::{HEADERS, Unit, name_of};

/// What clang calls a source that it reads from its standard input.
const STANDARD_INPUT: &str = "<stdin>";

pub(crate) enum Expansion {
    /// The source, with its includes in place.
    Text(Vec<u8>),
    /// The driver must run this first.
    Needs(Probe),
}

/// Which headers are read depends on macros, and which macros matter depends on the headers. So a
/// probe that this asks for may lead to another.
pub(super) fn expand(
    mut unit: Unit,
    store: &Store,
    clang: &Tool,
    work: &Path,
) -> Result<Expansion, Error> {
    let source = unit.source;
    unit.answers = match store.look_up(source, unit.device, &unit.questions)? {
        Lookup::Known(answers) => answers,
        Lookup::Unknown(probe) => return Ok(Expansion::Needs(probe)),
    };
    write_files(source, work)?;
    let mut command = unit.clang(clang, work, true)?;
    command.current_dir(OsStr::from_bytes(&source.folder)).args(["-E", "-frewrite-includes"]);
    search_as_driver(&mut command, &unit, work)?;
    let done = clang.run(&mut command);
    let text = match &done {
        Ok(text) => text,
        // A header may be missing only because a macro is.
        Err(Error::Failed(failure)) => &failure.output[..],
        Err(_) => &[],
    };
    let text = settle_paths(text, source, work);
    unit.questions = Questions::of(&text, &unit.options.macros);
    if let Lookup::Unknown(probe) = store.look_up(source, unit.device, &unit.questions)? {
        return Ok(Expansion::Needs(probe));
    }
    done.map(|_| Expansion::Text(text)).map_err(|error| unit.explain(error))
}

fn write_files(source: &Source, work: &Path) -> Result<(), Error> {
    // Of two headers with one name, the first counts.
    for (name, text) in source.headers.iter().rev() {
        let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if name.contains(';') || !Path::new(name).components().all(is_plain) {
            return Err(Error::HeaderName(name.clone()));
        }
        let path = work.join(HEADERS).join(name);
        fs::create_dir_all(path.parent().unwrap_or(work))?;
        fs::write(path, text)?;
    }
    Ok(fs::write(work.join(name_of(&source.text)), with_parts_named(&source.text))?)
}

/// Gives `command` its input, and the folders to search.
fn search_as_driver(command: &mut Command, unit: &Unit, work: &Path) -> Result<(), Error> {
    let input = work.join(name_of(&unit.source.text));
    let folders = unit.options.folders.iter().flat_map(|folder| ["-I", folder]);
    match Dialect::of(unit.device) {
        // Headers from memory, then the working directory, then the application's folders.
        Dialect::Pocl => {
            command.arg("-I").arg(work.join(HEADERS)).arg("-I.").args(folders).arg(input);
        }
        // The source and the headers from memory seem to be in the working directory. That is
        // searched first for the source's own quoted names, and last for all others.
        Dialect::Intel => {
            for (name, _) in &unit.source.headers {
                let mut pair = OsString::from(format!("./{name};"));
                pair.push(work.join(HEADERS).join(name));
                command.args(["-Xclang", "-remap-file", "-Xclang"]).arg(pair);
            }
            command.args(folders).args(["-I.", "-"]).stdin(File::open(input)?);
        }
    }
    Ok(())
}

/// The source's part of clang's output, with paths in its line markers that hold in any run: real
/// files absolute, and ours without `work`.
fn settle_paths(text: &[u8], source: &Source, work: &Path) -> Vec<u8> {
    let (folder, own) = (Path::new(OsStr::from_bytes(&source.folder)), name_of(&source.text));
    let settle = |path: &str| {
        let whole: PathBuf = folder.join(path).components().collect();
        match source.headers.iter().find(|(name, _)| folder.join(name) == whole) {
            _ if path == STANDARD_INPUT => own.clone(),
            Some((name, _)) => format!("{HEADERS}/{name}"),
            None => whole.strip_prefix(work).unwrap_or(&whole).display().to_string(),
        }
    };
    // clang's own header and the prelude come first.
    let (mut settled, mut has_begun) = (Vec::with_capacity(text.len()), false);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let marker = str::from_utf8(line).ok().filter(|line| line.starts_with("# "));
        match marker.map(|line| line.splitn(3, '"').collect::<Vec<_>>()).as_deref() {
            Some(&[number, path, rest]) if number[2..].trim().parse::<u32>().is_ok() => {
                let path = settle(path);
                has_begun |= path == own;
                settled.extend(format!("{number}\"{path}\"{rest}").bytes().filter(|_| has_begun));
            }
            _ if has_begun => settled.extend(line),
            _ => {}
        }
    }
    settled
}
