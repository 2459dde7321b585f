//! Finds where each branch leads. A label is visible in the braces around it, and in those inside.

use bbprof_counters::limits;
use rustc_hash::FxHashMap;

use super::opcode;
use crate::Error;
use crate::edit::{Kind, Routine, words};

/// For each branch, by its place among the statements, the places of the labels that it names.
pub(super) type Branches = FxHashMap<usize, Vec<usize>>;

/// Why a function cannot be counted.
#[derive(Debug, thiserror::Error)]
pub(super) enum Uncountable {
    #[error("the unknown instruction `{0}` may transfer control")]
    Instruction(String),
    #[error("the target of `{0}` is not a label of the function")]
    Target(String),
    #[error("it has a parameter of unknown or very large size")]
    Parameter,
}

struct Scopes<'a> {
    code: &'a str,
    routine: &'a Routine,
    /// The scope of each statement.
    scope: Vec<u32>,
    parent: Vec<Option<u32>>,
    labels: FxHashMap<(u32, &'a str), usize>,
}

/// The branches of `routine`, or why its control flow cannot be followed. `budget` is how many
/// entries of branch tables the module may still have.
pub(super) fn resolve(
    code: &str,
    routine: &Routine,
    budget: &mut usize,
) -> Result<Result<Branches, Uncountable>, Error> {
    let scopes = Scopes::new(code, routine);
    *budget = budget
        .checked_sub(scopes.table_entries())
        .ok_or(Error::Limit { what: "branch targets", limit: limits::PTX_BRANCH_TARGETS })?;
    let mut branches = Branches::default();
    for (at, instruction) in routine.instructions() {
        let (mnemonic, operands) = (instruction.mnemonic(code), &code[instruction.operands]);
        let targets = match mnemonic {
            "bra" => scopes.find(at, operands).map(|label| vec![label]),
            "brx" => scopes.table(at, operands),
            _ if opcode::is_known(mnemonic) => continue,
            _ if words::names(operands).any(|name| scopes.find(at, name).is_some()) => {
                let opcode = &code[instruction.opcode];
                return Ok(Err(Uncountable::Instruction(opcode.into())));
            }
            _ => continue,
        };
        let Some(targets) = targets else {
            let text = words::one_line(&code[routine.statements[at].span]);
            return Ok(Err(Uncountable::Target(text)));
        };
        branches.insert(at, targets);
    }
    Ok(Ok(branches))
}

impl<'a> Scopes<'a> {
    fn new(code: &'a str, routine: &'a Routine) -> Self {
        let (scope, labels) = (Vec::with_capacity(routine.statements.len()), FxHashMap::default());
        let mut scopes = Self { code, routine, scope, parent: vec![None], labels };
        let mut current = 0;
        for (at, statement) in routine.statements.iter().enumerate() {
            match statement.kind {
                Kind::Open => {
                    scopes.parent.push(Some(current));
                    current = scopes.parent.len() as u32 - 1;
                }
                Kind::Close => current = scopes.parent[current as usize].unwrap_or(0),
                Kind::Label(name) => drop(scopes.labels.insert((current, &code[name]), at)),
                _ => {}
            }
            scopes.scope.push(current);
        }
        scopes
    }

    /// The label that `name` means in the statement at `from`.
    fn find(&self, from: usize, name: &str) -> Option<usize> {
        std::iter::successors(Some(self.scope[from]), |&scope| self.parent[scope as usize])
            .find_map(|scope| self.labels.get(&(scope, name)).copied())
    }

    /// The place and the text of the table that a `brx.idx` names.
    fn list(&self, from: usize, operands: &str) -> Option<(usize, &'a str)> {
        let [_, list] = words::exactly(operands)?;
        let list = self.find(from, list)?;
        let Kind::Directive { name, rest } = self.routine.statements.get(list + 1)?.kind else {
            return None;
        };
        (&self.code[name] == ".branchtargets").then(|| (list, &self.code[rest]))
    }

    /// How many targets every `brx.idx` has in all. Each table is read once, however many use it.
    fn table_entries(&self) -> usize {
        let size = |text| {
            let sizes = entries(text).map(|(_, range)| range.unwrap_or(1));
            sizes.fold(0, usize::saturating_add)
        };
        let mut sizes = FxHashMap::default();
        (self.routine.instructions())
            .filter(|(_, instruction)| instruction.mnemonic(self.code) == "brx")
            .filter_map(|(at, instruction)| self.list(at, &self.code[instruction.operands]))
            .map(|(list, text)| *sizes.entry(list).or_insert_with(|| size(text)))
            .fold(0, usize::saturating_add)
    }

    /// The entries of the table of a `brx.idx`.
    fn table(&self, from: usize, operands: &str) -> Option<Vec<usize>> {
        let (list, text) = self.list(from, operands)?;
        // The splice repeats the table beside the branch, where its names must mean the same.
        let find =
            |name: &str| self.find(list, name).filter(|&at| self.find(from, name) == Some(at));
        let mut targets = Vec::new();
        for (stem, range) in entries(text) {
            match range {
                Some(count) => {
                    for number in 0..count {
                        targets.push(find(&format!("{stem}{number}"))?);
                    }
                }
                None => targets.push(find(stem)?),
            }
        }
        (!targets.is_empty()).then_some(targets)
    }
}

/// Each label in `table`, or the stem and the size of a range such as `case<4>`.
fn entries(table: &str) -> impl Iterator<Item = (&str, Option<usize>)> {
    words::operands(table).map(|entry| {
        let range = entry.trim_end_matches('>').split_once('<').and_then(|(stem, count)| {
            Some((stem.trim(), Some(words::integer(count.trim())?.try_into().ok()?)))
        });
        range.unwrap_or((entry, None))
    })
}
