//! Launches of SPIR-V that must come out on an NVIDIA GPU as they do on a CPU.
//!
//! A case is a folder with a module, its inputs, its arguments for `bbprof launch`, and what each
//! device made of them.

mod drafts;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bbprof_counters::Profile;

pub use drafts::{Draft, Drafts};

use crate::tools::output;

/// The module's file.
pub const MODULE: &str = "m.spv";
/// For a benchmark kernel, the module that the usual flags give.
pub const USUAL: &str = "usual.spv";
/// The file with the arguments of `bbprof launch`.
pub const ARGUMENTS: &str = "arguments";
/// The file that says how argument 0 or all buffers are compared, if not byte for byte: `records`
/// as `fixtures/lower/cases/record.h` writes them, or `floats`.
pub const KIND: &str = "kind";
/// The name of the results that are taken as right.
pub const CPU: &str = "cpu";

/// How far a float may be from the CPU's, as a share of the buffer's largest.
const FLOAT_ERROR: f32 = 1e-5;

/// One case.
pub struct Case(pub PathBuf);

impl Case {
    fn text(&self, name: &str) -> Result<String> {
        Ok(std::fs::read_to_string(self.0.join(name))?)
    }

    fn buffers(&self) -> Result<Vec<usize>> {
        let line = self.text(ARGUMENTS)?;
        let arguments = line.split_whitespace().skip_while(|&word| word != "--arg").skip(1);
        let is_buffer = |word: &str| word.contains(['[', '@']);
        Ok(arguments.enumerate().filter(|(_, word)| is_buffer(word)).map(|(at, _)| at).collect())
    }

    /// Launches it with `bbprof` and `options`, and keeps the results under the name `side`.
    pub fn launch(&self, mut bbprof: Command, side: &str, options: &[&str]) -> Result<()> {
        bbprof.current_dir(&self.0).args(["launch", MODULE]).args(options);
        for at in self.buffers()? {
            bbprof.args(["--save", &format!("{at}={side}.{at}.npy")]);
        }
        bbprof.args(["-o", &format!("{side}.json")]).args(self.text(ARGUMENTS)?.split_whitespace());
        Ok(std::fs::write(self.0.join(format!("{side}.txt")), output(&mut bbprof)?)?)
    }

    /// Checks the buffers, the text and the counts of `side` against the CPU's.
    pub fn compare(&self, side: &str) -> Result<()> {
        let kind = self.text(KIND).unwrap_or_default();
        for at in self.buffers()? {
            let read = |side| data(&self.0.join(format!("{side}.{at}.npy")));
            let (expected, found) = (read(CPU)?, read(side)?);
            let differences = match (&*kind, at) {
                ("records", 0) => of_records(&expected, &found)?,
                _ => of_words(&expected, &found, kind == "floats")?,
            };
            ensure!(differences.is_empty(), "argument {at} differs:\n{differences}");
        }
        let printed = |side| self.text(&format!("{side}.txt"));
        ensure!(printed(side)? == printed(CPU)?, "it printed {:?}", printed(side)?);
        let counts = |side| {
            let profile = Profile::from_json(self.text(&format!("{side}.json"))?.as_bytes())?;
            anyhow::Ok(Vec::from_iter(profile.kernels.into_iter().map(|k| (k.name, k.functions))))
        };
        ensure!(!counts(CPU)?.is_empty() && counts(side)? == counts(CPU)?, "the counts differ");
        Ok(())
    }
}

/// The bytes of a NumPy file's array.
fn data(path: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path)?;
    let header = bytes.get(8..10).context("no header")?;
    Ok(bytes[10 + usize::from(u16::from_le_bytes([header[0], header[1]]))..].to_vec())
}

fn of_words(expected: &[u8], found: &[u8], are_floats: bool) -> Result<String> {
    let floats = |bytes: &[u8]| {
        Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)))
    };
    let (left, right) = (floats(expected), floats(found));
    let error = FLOAT_ERROR * left.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
    // Indices, read as floats, are subnormal.
    let is_near = |at: usize| left[at].is_normal() && (left[at] - right[at]).abs() <= error;
    let pairs = expected.chunks(4).zip(found.chunks(4)).enumerate();
    let mut text = String::new();
    for (at, (a, b)) in pairs.filter(|(at, (a, b))| a != b && !(are_floats && is_near(*at))).take(4)
    {
        writeln!(text, "  word {at}: {b:02x?}, not {a:02x?}")?;
    }
    Ok(text)
}

/// The first difference on each line of the source.
fn of_records(expected: &[u8], found: &[u8]) -> Result<String> {
    let records = |bytes: &[u8]| {
        let words =
            Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
        words.as_chunks::<3>().0.to_vec()
    };
    let (expected, found) = (records(expected), records(found));
    ensure!(expected[0][0] != 0 && expected.last() == Some(&[0; 3]), "no records, or too many");
    let (mut text, mut last) = (String::new(), None);
    for (at, (&[line, a, error], &[other, b, _])) in expected.iter().zip(&found).enumerate() {
        let (is_real, is_known) = (line >> 32 == 1, line >> 32 == 2);
        let a = if is_known { error } else { a };
        let [x, y, error] = [a, b, error].map(f64::from_bits);
        let is_near = x.is_nan() && y.is_nan() || x.is_finite() && (x - y).abs() <= error;
        if (line != other || a != b && !(is_real && is_near)) && last.replace(line) != Some(line) {
            let values =
                if is_real { format!("{y:e}, not {x:e}") } else { format!("{b:#x}, not {a:#x}") };
            writeln!(text, "  line {}, record {at}: {values}", line as u32)?;
        }
    }
    Ok(text)
}
