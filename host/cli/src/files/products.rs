//! Writes profiles and instrumented modules, and tells the user of them.

use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bbprof_counters::{Map, Profile};

use super::{Output, Staged};
use crate::{progress, terminal};

impl Output {
    /// Stores `profile` with its sources, and sums it up on standard error.
    pub(crate) fn write_profile(&self, mut profile: Profile) -> Result<()> {
        profile.read_sources();
        let backup = self.back_up_for(&profile)?;
        let written = self.stage(|out| profile.write_json(out)).and_then(Staged::commit);
        progress::step("summing up");
        let summary = bbprof_report::text(&profile, &terminal::text_options(&io::stderr()));
        progress::pause();
        let _ = io::stderr().write_all(summary.as_bytes());
        if let Err(error) = written {
            let help = match rescue(&profile) {
                Ok(spare) => format!("the profile is in {} instead", spare.display()),
                Err(_) => {
                    "`-o -` writes it to a pipe, which no disk and no `ulimit -f` limits".into()
                }
            };
            bail!("{error:#}\nhelp: {help}");
        }
        terminal::say(&format!("\nprofile written to {}", self.path.display()));
        backup.inspect(|path| {
            terminal::say(&format!("the earlier one is kept as {}", path.display()))
        });
        Ok(())
    }

    /// Copies a profile that `new`, which has no launch, is about to replace.
    fn back_up_for(&self, new: &Profile) -> Result<Option<PathBuf>> {
        let is_empty = |one: &Profile| one.kernels.is_empty() && one.skipped.is_empty();
        let old =
            (is_empty(new) && self.is_file()).then(|| std::fs::read(&self.path).ok()).flatten();
        let Some(old) = old.filter(|old| !Profile::from_json(old).is_ok_and(|old| is_empty(&old)))
        else {
            return Ok(None);
        };
        let backup = with_suffix(&self.path, ".bak");
        Output::new(&backup, &[])?.write(&old).map(|()| Some(backup))
    }
}

/// Writes each source that was only in memory into a folder beside `report`, and has `profile` name
/// it there. `is_moved` tells the paths that the user has mapped.
pub(crate) fn write_sources(
    profile: &mut Profile,
    report: &Path,
    is_moved: impl Fn(&str) -> bool,
) -> Result<()> {
    let folder = std::path::absolute(with_suffix(report, ".sources"))?;
    for module in profile.modules.iter_mut() {
        for (&file, text) in &module.sources {
            let name = &mut module.listing.files[file];
            let path = Path::new(name);
            // A whole folder is missing where a profile is read on another machine.
            let is_of_here = path.is_relative() || path.parent().is_some_and(Path::exists);
            if is_of_here && !path.exists() && !is_moved(name) {
                let inner = path.components().filter(|part| matches!(part, Component::Normal(_)));
                let copy = folder.join(PathBuf::from_iter(inner));
                std::fs::create_dir_all(copy.parent().unwrap_or(&folder))
                    .with_context(|| format!("cannot make a folder for {}", copy.display()))?;
                Output::new(&copy, &[])?.write(text.as_bytes())?;
                *name = copy.to_string_lossy().into();
            }
        }
    }
    Ok(())
}

/// Keeps what may have taken hours to measure, in a private file of the temporary folder.
fn rescue(profile: &Profile) -> io::Result<PathBuf> {
    let file = tempfile::Builder::new().prefix("bbprof-").suffix(".json").tempfile()?;
    let mut out = BufWriter::new(file);
    profile.write_json(&mut out)?;
    Ok(out.into_inner()?.keep()?.1)
}

/// Writes an instrumented module to `output`, or beside `input`, and its map beside that.
pub(crate) struct ModuleOutputs {
    module: Output,
    map: Output,
}

impl ModuleOutputs {
    pub(crate) fn new(input: &Path, output: Option<&Path>, extension: &str) -> Result<Self> {
        let path = match output {
            Some(output) => output.to_owned(),
            None if super::dash::is_dash(input) => {
                bail!("a module from standard input has no name\nhelp: name the output, with -o")
            }
            None => {
                let is_usual =
                    input.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
                let stem = if is_usual { input.with_extension("") } else { input.into() };
                with_suffix(&stem, &format!(".instrumented.{extension}"))
            }
        };
        let module = Output::new(&path, &[input])?;
        ensure!(
            module.is_file(),
            "{} is no regular file, so the map has no place beside it\nhelp: name a file, with -o",
            path.display()
        );
        Ok(Self { module, map: Output::new(&with_suffix(&path, ".map.json"), &[input])? })
    }

    pub(crate) fn write(&self, module: &[u8], map: &Map) -> Result<()> {
        // The disk takes the module while the map is still being spelled out.
        let staged = std::thread::scope(|scope| {
            let module = scope.spawn(|| self.module.stage(|out| out.write_all(module)));
            let map = self.map.stage(|out| map.write_json(out));
            anyhow::Ok([map?, module.join().map_err(|_| anyhow!("cannot write the module"))??])
        })?;
        staged.into_iter().try_for_each(Staged::commit)?;
        for function in map.listing.functions.iter() {
            if let Some(reason) = &function.uncounted {
                terminal::say(&format!("warning: {:?} is not counted: {reason}", function.name));
            }
        }
        terminal::say(&format!(
            "wrote {} and {}; the counter buffer takes {} bytes",
            self.module.path.display(),
            self.map.path.display(),
            map.counter_bytes
        ));
        Ok(())
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
