//! Interprets a small integer subset of PTX, one statement to a line, thread by thread.
//!
//! It shares nothing with the rewriter. Kernels take `(out, size)`, and each thread owns one word
//! of `out`, so the order of threads does not matter and barriers can be skipped.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use bbprof_counters::{FunctionCounts, Listing, Profile, Table, Target};

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Next {
    At(usize),
    Leave(End),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Return,
    Exit,
    Escape,
}

#[derive(Default)]
struct Line {
    guard: Option<(usize, bool)>,
    opcode: Vec<String>,
    words: Vec<String>,
    /// Each of `words` as a place in a frame. Constants and labels have places too.
    places: Vec<usize>,
}

#[derive(Default)]
struct Routine {
    name: String,
    /// The result, if there is one, and then the parameters.
    signature: Vec<usize>,
    lines: Vec<Line>,
    places: HashMap<String, usize>,
    tables: HashMap<String, Vec<usize>>,
    /// A frame before the first instruction.
    frame: Vec<u64>,
}

impl Routine {
    fn place(&mut self, word: &str) -> usize {
        *self.places.entry(word.into()).or_insert_with(|| {
            let hexadecimal =
                word.strip_prefix("0x").and_then(|hex| u64::from_str_radix(hex, 16).ok());
            self.frame
                .push(hexadecimal.or(word.parse::<i64>().ok().map(|n| n as u64)).unwrap_or(0));
            self.frame.len() - 1
        })
    }

    fn set(&mut self, word: &str, value: usize) {
        let place = self.place(word);
        self.frame[place] = value as u64;
    }

    fn read(&mut self, line: &str) {
        let mut words = words(line).peekable();
        if let Some((label, rest)) = line.split_once(':') {
            self.set(label, self.lines.len());
            let targets = self::words(rest).skip(1).map(|word| self.place(word)).collect();
            self.tables.insert(label.into(), targets);
        } else if !line.starts_with(['.', '{', '}']) {
            let guard = words.next_if(|word| word.starts_with('@'));
            let guard = guard
                .map(|word| (self.place(word.trim_start_matches(['@', '!'])), !word.contains('!')));
            let opcode = words.next().unwrap_or_default().split('.').map(String::from).collect();
            let words: Vec<String> = words.map(String::from).collect();
            let places = words.iter().map(|word| self.place(word)).collect();
            self.lines.push(Line { guard, opcode, words, places });
        }
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || "()[],;".contains(c)).filter(|word| !word.is_empty())
}

fn parse(ptx: &str) -> Vec<Routine> {
    let mut routines: Vec<Routine> = Vec::new();
    for line in
        ptx.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"))
    {
        if line.contains(".entry") || line.contains(".func") {
            let mut names: Vec<&str> = words(line).filter(|word| !word.starts_with('.')).collect();
            let mut routine = Routine::default();
            routine.name = names.remove(usize::from(line.contains(".func"))).into();
            routine.signature = names.into_iter().map(|name| routine.place(name)).collect();
            routines.push(routine);
        } else if let Some(routine) = routines.last_mut() {
            routine.read(line);
        }
    }
    let names: Vec<String> = routines.iter().map(|routine| routine.name.clone()).collect();
    for routine in &mut routines {
        names.iter().enumerate().for_each(|(address, name)| routine.set(name, address));
    }
    routines
}

/// What happened at one instruction.
#[derive(Clone, Default)]
struct LineCounts {
    reached: u64,
    held: u64,
    onward: u64,
    jumps: BTreeMap<Next, u64>,
}

/// What a launch did.
pub struct Simulation {
    routines: Vec<Routine>,
    counts_by_line: Vec<Vec<LineCounts>>,
    /// The buffer `out` afterwards.
    pub out: Vec<u32>,
}

impl Simulation {
    /// Runs `kernel` in one dimension, on a zeroed `out`.
    pub fn new(ptx: &str, kernel: &str, blocks: usize, threads: usize, size: u32) -> Result<Self> {
        let mut routines = parse(ptx);
        let mut counts_by_line =
            Vec::from_iter(routines.iter().map(|r| vec![LineCounts::default(); r.lines.len()]));
        let mut out = vec![0; blocks * threads];
        let root =
            routines.iter().position(|routine| routine.name == kernel).context("no kernel")?;
        for id in 0..out.len() {
            for (name, value) in
                [("%ctaid.x", id / threads), ("%tid.x", id % threads), ("%ntid.x", threads)]
            {
                routines[root].set(name, value);
            }
            Thread { routines: &routines, counts_by_line: &mut counts_by_line, out: &mut out }
                .call(root, &[0, size.into()])?;
        }
        Ok(Self { routines, counts_by_line, out })
    }

    /// Checks what a launch left in `out`.
    pub fn check_results(&self, out: &[u8]) -> Result<()> {
        let expected = self.out.iter().flat_map(|word| word.to_le_bytes());
        ensure!(expected.eq(out.iter().copied()), "the results differ");
        Ok(())
    }

    /// Checks every instruction, guard and edge of `profile`, which covers `launches` launches.
    pub fn check(&self, profile: &Profile, launches: u64) -> Result<()> {
        let [kernel] = &profile.kernels[..] else { bail!("{} kernels ran", profile.kernels.len()) };
        let expected = (launches, launches * self.out.len() as u64);
        ensure!(
            (kernel.launches, kernel.work_items) == expected,
            "the size of the launch is wrong"
        );
        let listing = &profile.modules[kernel.module].listing;
        for (routine, counts_by_line) in self.routines.iter().zip(&self.counts_by_line) {
            let is_it =
                |counts: &&FunctionCounts| listing.functions[counts.function].name == routine.name;
            match kernel.functions.iter().find(is_it) {
                Some(counts) => compare(listing, counts, counts_by_line, launches)
                    .context(routine.name.clone())?,
                None => ensure!(counts_by_line[0].reached == 0, "{} has no counts", routine.name),
            }
        }
        Ok(())
    }
}

fn compare(
    listing: &Listing,
    counts: &FunctionCounts,
    counts_by_line: &[LineCounts],
    times: u64,
) -> Result<()> {
    let function = &listing.functions[counts.function];
    let (mut spans, mut at) = (Table::default(), 0);
    for (id, block) in function.blocks.entries() {
        spans.push(at..at + block.instructions.len());
        for instruction in &block.instructions {
            let seen = counts_by_line.get(at).context("too many instructions")?;
            let effective = if instruction.guard.is_some() { seen.held } else { seen.reached };
            let (found, expected) = (
                (counts.blocks[id], counts.effective(id, instruction)),
                (seen.reached * times, effective * times),
            );
            ensure!(found == expected, "{at} `{}`: {found:?}, not {expected:?}", instruction.text);
            let moves_bytes = !listing.operations[instruction.operation].accesses.is_empty();
            ensure!(!moves_bytes || effective == seen.held, "`{}` has no guard", instruction.text);
            at += 1;
        }
    }
    ensure!(at == counts_by_line.len(), "too few instructions");
    for (id, edge) in function.edges.entries() {
        let Some(last) = spans[edge.from].clone().last() else { continue };
        let next = match edge.to {
            Target::Block(to) => Next::At(spans[to].start),
            Target::Return => Next::Leave(End::Return),
            Target::Exit => Next::Leave(End::Exit),
            Target::Escape => Next::Leave(End::Escape),
            Target::Abort => continue,
        };
        let runs_off = edge.to == Target::Return && spans.ids().next_back() == Some(edge.from);
        let onward =
            if next == Next::At(last + 1) || runs_off { counts_by_line[last].onward } else { 0 };
        let expected = (counts_by_line[last].jumps.get(&next).unwrap_or(&0) + onward) * times;
        ensure!(counts.edges[id] == expected, "{edge:?}: {}, not {expected}", counts.edges[id]);
    }
    Ok(())
}

struct Thread<'a> {
    routines: &'a [Routine],
    counts_by_line: &'a mut [Vec<LineCounts>],
    out: &'a mut [u32],
}

impl Thread<'_> {
    /// The result of a call, unless the thread ends in it. `arguments` has a place for the result.
    fn call(&mut self, id: usize, arguments: &[u64]) -> Result<Option<u64>> {
        let routine = &self.routines[id];
        let mut frame = routine.frame.clone();
        routine.signature.iter().zip(arguments).for_each(|(&place, &value)| frame[place] = value);
        let mut at = 0;
        while let Some(line) = routine.lines.get(at) {
            let holds = line.guard.is_none_or(|(place, wanted)| (frame[place] != 0) == wanted);
            let jump = if holds { self.execute(routine, line, &mut frame)? } else { None };
            let seen = &mut self.counts_by_line[id][at];
            seen.reached += 1;
            seen.held += u64::from(holds);
            *jump.map_or(&mut seen.onward, |next| seen.jumps.entry(next).or_default()) += 1;
            match jump.unwrap_or(Next::At(at + 1)) {
                Next::At(next) => at = next,
                Next::Leave(End::Return) => break,
                Next::Leave(_) => return Ok(None),
            }
        }
        Ok(Some(frame[routine.signature[0]]))
    }

    fn execute(
        &mut self,
        routine: &Routine,
        line: &Line,
        frame: &mut [u64],
    ) -> Result<Option<Next>> {
        let [first, a, b, c] =
            [0, 1, 2, 3].map(|at| line.places.get(at).map_or(0, |&place| frame[place]));
        let part = |at: usize| line.opcode.get(at).map_or("", String::as_str);
        let kind = part(line.opcode.len() - 1);
        let number = |value: u64| match kind {
            "s32" => i128::from(value as i32),
            "u32" | "b32" => i128::from(value as u32),
            _ => i128::from(value),
        };
        let value = match (part(0), part(1)) {
            ("bra", _) => return Ok(Some(Next::At(first as usize))),
            ("brx", _) => {
                let label = routine.tables[&line.words[1]][first as usize];
                return Ok(Some(Next::At(frame[label] as usize)));
            }
            ("ret", _) => return Ok(Some(Next::Leave(End::Return))),
            ("exit", _) => return Ok(Some(Next::Leave(End::Exit))),
            ("bar" | "barrier" | "setmaxnreg", _) => return Ok(None),
            ("st", "global") => {
                self.out[first as usize / 4] = a as u32;
                return Ok(None);
            }
            ("call", _) => match self.call(a as usize, &[0, b, c])? {
                Some(result) => result,
                None => return Ok(Some(Next::Leave(End::Escape))),
            },
            ("ld", "global") => self.out[a as usize / 4].into(),
            ("ld" | "st" | "mov", _) => a,
            ("cvt", "u32") => a & 0xffff_ffff,
            ("add", _) => a.wrapping_add(b),
            ("sub", _) => a.wrapping_sub(b),
            ("mul", "lo") => a.wrapping_mul(b),
            ("mad", "lo" | "wide") => a.wrapping_mul(b).wrapping_add(c),
            ("rem", _) => a % b,
            ("and", _) => a & b,
            ("or", _) => a | b,
            ("xor", _) => a ^ b,
            ("shr", _) => a >> b,
            ("setp", "eq") => (number(a) == number(b)).into(),
            ("setp", "ne") => (number(a) != number(b)).into(),
            ("setp", "lt") => (number(a) < number(b)).into(),
            ("setp", "gt") => (number(a) > number(b)).into(),
            ("setp", "ge") => (number(a) >= number(b)).into(),
            _ => bail!("the simulation has no `{}`", line.opcode.join(".")),
        };
        let is_narrow = kind.ends_with("32") && part(1) != "wide";
        frame[line.places[0]] = if is_narrow { value & 0xffff_ffff } else { value };
        Ok(None)
    }
}
