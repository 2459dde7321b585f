//! The requests of a kernel, by line.

use std::collections::BTreeMap;

use bbprof_counters::{
    AccessCounts, BlockId, Class, Direction, FunctionCounts, Instruction, Listing, Pattern, Space,
};
use bbprof_text::units::{bytes, count, mean, share};

use crate::lines::Place;
use crate::work::{Requests, add};

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    /// It reads.
    Load,
    /// It writes.
    Store,
    /// It does both at once.
    Atomic,
}

/// The accesses of one line that have one space, verb, size and pattern.
#[derive(Clone, Debug)]
pub struct AccessRow {
    /// The line, if there is one.
    pub place: Option<Place>,
    /// The line of the function's own file that leads to it, or else the label of its block.
    pub site: String,
    /// Global or local.
    pub space: Space,
    /// What they do.
    pub verb: Verb,
    /// What one lane touches.
    pub bytes: u32,
    /// How the addresses of neighbouring lanes differ.
    pub pattern: Option<Pattern>,
    /// Their sums.
    pub requests: Requests,
}

impl Verb {
    /// That of the access to `space` by `instruction`.
    pub fn of(listing: &Listing, instruction: &Instruction, space: Space) -> Self {
        let operation = &listing.operations[instruction.operation];
        let own =
            operation.accesses.iter().find(|one| one.space == space).or(operation.accesses.first());
        match own.map(|access| access.direction) {
            _ if operation.class == Class::Atomic => Self::Atomic,
            Some(Direction::Write) => Self::Store,
            _ => Self::Load,
        }
    }

    /// As in `load`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::Atomic => "atomic",
        }
    }
}

/// What requests to `space` are measured in.
pub fn piece_name(space: Space) -> &'static str {
    if space == Space::Local { "wavefronts" } else { "sectors" }
}

impl AccessRow {
    /// That of one `access` of `instruction`.
    pub fn new(
        listing: &Listing,
        instruction: &Instruction,
        access: &AccessCounts,
        site: String,
    ) -> Self {
        let AccessCounts { space, bytes, pattern, .. } = *access;
        let place = instruction.location.map(|at| Place::of(&listing.locations[at]));
        Self {
            place,
            site,
            space,
            verb: Verb::of(listing, instruction, space),
            bytes,
            pattern,
            requests: access.into(),
        }
    }

    /// The pieces that better addresses would save.
    pub fn waste(&self) -> u128 {
        match self.space {
            Space::Local => self.requests.conflicts,
            _ => self.requests.pieces.saturating_sub(self.requests.ideal),
        }
    }

    /// Whether that is enough to point out.
    pub fn is_wasteful(&self) -> bool {
        self.waste() > self.requests.pieces / 3
    }

    /// As in `global store`.
    pub fn kind(&self) -> String {
        format!("{} {}", self.space, self.verb.name())
    }

    /// `sum` for each request.
    pub fn each(&self, sum: u128) -> f64 {
        share(sum, self.requests.count)
    }

    /// As in `a stride of 64 (256 B)`.
    pub fn spell_pattern(&self) -> String {
        match self.pattern {
            None => "one lane".into(),
            Some(Pattern::SameAddress) => "same address".into(),
            Some(Pattern::Consecutive) => "consecutive".into(),
            Some(Pattern::Strided(step)) => {
                let (sign, step) = (if step < 0 { "-" } else { "" }, step.unsigned_abs());
                match step.checked_rem(self.bytes.into()) {
                    Some(0) => format!(
                        "a stride of {sign}{} ({})",
                        count(step / u64::from(self.bytes)),
                        bytes(step)
                    ),
                    _ => format!("a stride of {sign}{}", bytes(step)),
                }
            }
            Some(_) => "scattered".into(),
        }
    }

    /// As in `global store: 32 sectors a request, ideal 4, a stride of 64 (256 B)`.
    pub fn remark(&self, is_estimate: bool) -> String {
        let [pieces, ideal] =
            [self.requests.pieces, self.requests.ideal].map(|sum| mean(self.each(sum)));
        let (mark, noun) = (if is_estimate { "~" } else { "" }, piece_name(self.space));
        let noun = if pieces == "1" { noun.trim_end_matches('s') } else { noun };
        format!(
            "{}: {mark}{pieces} {noun} a request, ideal {mark}{ideal}, {}",
            self.kind(),
            self.spell_pattern()
        )
    }
}

/// Joins the `rows` that are alike. The most wasteful come first, and then the largest.
pub(crate) fn joined(rows: Vec<AccessRow>) -> Vec<AccessRow> {
    let mut alike = BTreeMap::<_, AccessRow>::new();
    for row in rows {
        let key = (row.place, row.site.clone(), row.space, row.verb, row.bytes, row.pattern);
        alike.entry(key).and_modify(|own| own.requests.merge(row.requests)).or_insert(row);
    }
    let mut rows = Vec::from_iter(alike.into_values());
    rows.sort_by_key(|row| std::cmp::Reverse((row.waste(), row.requests.pieces)));
    rows
}

/// Adds to `opcodes` how often each ran that touches global memory without a request of each lane,
/// such as a bulk copy or a texture fetch.
pub(crate) fn add_unrecorded<'a>(
    opcodes: &mut BTreeMap<&'a str, u128>,
    listing: &'a Listing,
    counts: &FunctionCounts,
) {
    let recorded = rustc_hash::FxHashSet::<(BlockId, u32)>::from_iter(
        counts.accesses.iter().map(|one| (one.block, one.instruction)),
    );
    for (id, block) in listing.functions[counts.function].blocks.entries() {
        for (at, instruction) in (0..).zip(&block.instructions) {
            let (operation, times) =
                (&listing.operations[instruction.operation], counts.effective(id, instruction));
            let is_global = operation
                .accesses
                .iter()
                .any(|one| matches!(one.space, Space::Global | Space::Image));
            if is_global && times > 0 && !recorded.contains(&(id, at)) {
                add(opcodes.entry(&operation.opcode).or_default(), times);
            }
        }
    }
}
