//! Finds the files that an application read its OpenCL source from, since a driver gets only text.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use bbprof_counters::{FileId, Module, Profile, read_source};
use walkdir::{DirEntry, WalkDir};

use crate::source::is_unnamed;

const ENDINGS: [&str; 5] = ["cl", "clcpp", "clh", "ocl", "opencl"];
const DEEPEST: usize = 4;
/// In each folder that is searched.
const MOST_ENTRIES: usize = 20_000;

struct File {
    path: String,
    text: String,
}

/// Moves the lines of unnamed programs to the files near `command` that hold their text.
pub(super) fn find(profile: &mut Profile, command: &Command) {
    let unnamed = |module: &Module| {
        let files = module.sources.keys().copied();
        Vec::from_iter(files.filter(|&file| is_unnamed(&module.listing.files[file])))
    };
    let files = std::cell::LazyCell::new(|| candidates(command));
    for module in profile.modules.iter_mut() {
        unnamed(module).into_iter().for_each(|file| move_lines(module, file, &files));
        for (&file, text) in &mut module.sources {
            // `#line` may give only some lines of a file.
            let whole = read_source(Path::new(&module.listing.files[file]));
            let mut pairs = text.lines().zip(whole.iter().flat_map(|whole| whole.lines()));
            let agrees = pairs.all(|(own, other)| own.is_empty() || own == other);
            if let Some(whole) =
                whole.filter(|whole| agrees && whole.len() >= text.trim_end().len())
            {
                *text = whole;
            }
        }
    }
}

/// The kernel files under the working directory and beside the files that `command` names, and
/// those files themselves. The longest come first, and of equal ones the nearest.
fn candidates(command: &Command) -> Vec<File> {
    let here = command.get_current_dir().unwrap_or(".".as_ref());
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let named = Vec::from_iter(words.map(|word| here.join(word)).filter(|path| path.is_file()));
    let absolute = |path: &Path| std::path::absolute(path).ok();
    let folders = named.iter().filter_map(|path| path.parent()).chain([here]).filter_map(absolute);
    let is_kernel = |path: &PathBuf| {
        path.extension().is_some_and(|own| ENDINGS.iter().any(|one| own.eq_ignore_ascii_case(one)))
    };
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let walk = |folder| WalkDir::new(folder).max_depth(DEEPEST).into_iter().filter_entry(is_shown);
    let entries =
        BTreeSet::from_iter(folders).into_iter().flat_map(|at| walk(at).take(MOST_ENTRIES));
    let found = entries.flatten().map(DirEntry::into_path).filter(is_kernel);
    let paths = BTreeSet::from_iter(found.chain(named.iter().filter_map(|path| absolute(path))));
    let read =
        |path: PathBuf| Some(File { text: read_source(&path)?, path: path.to_str()?.into() });
    let mut files = Vec::from_iter(paths.into_iter().filter_map(read));
    files.retain(|file| !file.text.trim().is_empty());
    files.sort_by_key(|file| (std::cmp::Reverse(file.text.trim_end().len()), file.path.len()));
    files
}

/// The lines of `program` that are `file`, from 1.
fn lines_of(file: &str, program: &str) -> Option<Range<u32>> {
    let text = file.trim_end();
    let starts_line = |&at: &usize| at == 0 || program[..at].ends_with('\n');
    let at = program.match_indices(text).map(|(at, _)| at).find(starts_line)?;
    let first = program[..at].lines().count() as u32 + 1;
    Some(first..first + text.lines().count() as u32)
}

fn move_lines(module: &mut Module, from: FileId, files: &[File]) {
    let Module { listing, sources, .. } = module;
    let Some(program) = sources.get(&from).cloned() else { return };
    for file in files.iter().filter(|file| file.text.trim_end().len() <= program.len()) {
        let Some(lines) = lines_of(&file.text, &program) else { continue };
        let own = listing.locations.iter_mut().filter(|location| location.file == from);
        let (inside, outside): (Vec<_>, Vec<_>) = own.partition(|at| lines.contains(&at.line));
        if inside.is_empty() {
            continue;
        }
        let to = if outside.is_empty() { from } else { listing.files.push(String::new()) };
        listing.files[to].clone_from(&file.path);
        listing.checksums.remove(&to);
        sources.insert(to, file.text.clone());
        inside.into_iter().for_each(|at| (at.file, at.line) = (to, at.line + 1 - lines.start));
        if outside.is_empty() {
            return;
        }
    }
}
