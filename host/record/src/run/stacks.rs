//! Names the calls of stacks, and folds those inside libraries.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use bbprof_counters::StackFrame;
use bbprof_protocol::Call;
use object::{Object, ObjectSymbol, SymbolKind};

use super::symbols::{Elf, Lines, with_tables};

/// Files with these in their path were installed or generated, and not written by the user.
const INSTALLED: [&str; 7] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/torchinductor_",
    "/usr/include/",
    "/include/cuda",
    "/include/crt/",
];
/// Python names code that has no file in angle brackets. These are the user's own, unless a library runs them.
const TYPED: [&str; 4] = ["<string>", "<stdin>", "<python-input", "<ipython-input"];
/// The start-up code, and what nvcc links in or writes.
const GENERATED: [&str; 6] =
    ["_start", "cuda", "__cuda", "libcudart", "_Z16cudaLaunch", "__device_stub__"];

/// torch.compile names the modules that it writes after a hash, wherever its cache is.
fn is_from_torch_compile(file: &str) -> bool {
    let hash = file.rsplit('/').next().and_then(|name| name.strip_prefix('c')?.strip_suffix(".py"));
    hash.is_some_and(|hash| hash.len() == 51 && hash.bytes().all(|b| b.is_ascii_alphanumeric()))
}

fn frame(function: &str, file: &str, line: u32) -> StackFrame {
    let mut frame = StackFrame::default();
    (frame.function, frame.file, frame.line) = (function.into(), file.into(), line);
    let is_generated = file.starts_with('<') && !TYPED.iter().any(|start| file.starts_with(start))
        || is_from_torch_compile(file);
    if is_generated {
        // Each copy of such code has a name of its own.
        frame.file = "<generated>".into();
    }
    frame.is_library = is_generated || INSTALLED.iter().any(|part| file.contains(part));
    frame
}

/// The frames of each native call: several, where functions were inlined.
#[derive(Default)]
pub(super) struct StackNames<'a>(BTreeMap<(&'a [u8], u64), Vec<StackFrame>>);

impl<'a> StackNames<'a> {
    pub(super) fn new(calls: impl Iterator<Item = &'a Call>) -> Self {
        let mut by_file = BTreeMap::<&[u8], BTreeSet<u64>>::new();
        for call in calls {
            if let Call::Native { file, address } = call {
                by_file.entry(file).or_default().insert(*address);
            }
        }
        let mut names = Self::default();
        for (file, addresses) in by_file {
            let binary = String::from_utf8_lossy(file);
            let read = |elf: &Elf, lines: Option<&Lines>| {
                let code = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
                let symbols = BTreeMap::from_iter(
                    code.filter_map(|one| Some((one.address(), one.name().ok()?))),
                );
                for &address in &addresses {
                    let symbol = symbols.range(..=address).next_back().map_or("", |(_, name)| name);
                    names.0.insert((file, address), frames_at(address, symbol, &binary, lines));
                }
            };
            // An installed library may take gigabytes, and would be folded anyway.
            if !frame("", &binary, 0).is_library {
                with_tables(OsStr::from_bytes(file).as_ref(), read);
            }
        }
        names
    }

    /// Of each run of frames inside libraries, only the first is kept: the one that the user called.
    pub(super) fn frames(&self, stack: &[Call]) -> Vec<StackFrame> {
        let frames_of = |call: &Call| match call {
            Call::Python { function, file, line } => vec![frame(function, file, *line)],
            Call::Native { file, address } => {
                self.0.get(&(&file[..], *address)).cloned().unwrap_or_else(|| {
                    let mut unknown = frame("", &String::from_utf8_lossy(file), 0);
                    unknown.is_library = true;
                    vec![unknown]
                })
            }
        };
        let mut frames = Vec::from_iter(stack.iter().flat_map(frames_of));
        frames.dedup_by(|inner, outer| {
            outer.is_library && (inner.is_library || inner.file == "<string>")
        });
        // Nor is it of interest what called the user's code.
        let start = frames.iter().position(|frame| !frame.is_library).unwrap_or(0);
        frames.split_off(start)
    }
}

/// From the outermost in.
fn frames_at(address: u64, symbol: &str, binary: &str, lines: Option<&Lines>) -> Vec<StackFrame> {
    let mut frames = Vec::new();
    let mut found = lines.and_then(|lines| lines.find_frames(address).skip_all_loads().ok());
    while let Some(Ok(Some(one))) = found.as_mut().map(addr2line::FrameIter::next) {
        let name = one.function.as_ref().and_then(|name| name.raw_name().ok());
        let place = one.location.and_then(|place| place.file.zip(place.line));
        frames.splice(
            ..0,
            place.map(|(file, line)| frame(name.as_deref().unwrap_or(symbol), file, line)),
        );
    }
    if frames.is_empty() {
        frames.push(frame(symbol, binary, 0));
        frames[0].is_library =
            binary.contains(".so") || GENERATED.iter().any(|start| symbol.starts_with(start));
    }
    frames
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_library_generates_is_folded_into_it() {
        let written = format!("/cache/ab/c{}.py", "ab3".repeat(17));
        let torch = "/env/site-packages/torch/nn.py";
        let stack = ["<string>", "train.py", torch, &written, "<string>", "model.py", &written]
            .map(|file| Call::Python { function: "f".into(), file: file.into(), line: 1 });
        let frames = StackNames::default().frames(&stack);
        assert_eq!(
            Vec::from_iter(frames.iter().map(|frame| (&*frame.file, frame.is_library))),
            [
                ("<string>", false),
                ("train.py", false),
                (torch, true),
                ("model.py", false),
                ("<generated>", true)
            ]
        );
    }
}
