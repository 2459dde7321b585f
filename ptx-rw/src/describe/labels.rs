//! Finds where each branch leads. A label is visible in the braces around it, and in those inside.

use bbprof_counters::limits;
use rustc_hash::FxHashMap;

use super::operation;
use crate::Error;
use crate::syntax::{Kind, Routine, words};

/// For each branch, by its place among the statements, the places of the labels that it names.
pub(super) type Branches = FxHashMap<usize, Vec<usize>>;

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
) -> Result<Result<Branches, String>, Error> {
    let scopes = Scopes::new(code, routine);
    let mut branches = Branches::default();
    for (at, instruction) in routine.instructions() {
        let (mnemonic, operands) = (instruction.mnemonic(code), &code[instruction.operands]);
        let targets = match mnemonic {
            "bra" => scopes.find(at, operands).map(|label| vec![label]),
            "brx" => scopes.table(at, operands),
            _ if operation::is_known(mnemonic) => continue,
            _ if words::names(operands).any(|name| scopes.find(at, name).is_some()) => {
                let opcode = &code[instruction.opcode];
                return Ok(Err(format!("the unknown instruction `{opcode}` may transfer control")));
            }
            _ => continue,
        };
        let Some(targets) = targets else {
            let text = words::one_line(&code[routine.statements[at].span]);
            return Ok(Err(format!("the target of `{text}` is not a label of the function")));
        };
        *budget = budget
            .checked_sub(targets.len())
            .ok_or(Error::Limit { what: "branch targets", limit: limits::PTX_BRANCH_TARGETS })?;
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

    /// The entries of the table of a `brx.idx`.
    fn table(&self, from: usize, operands: &str) -> Option<Vec<usize>> {
        let [_, list] = words::exactly(operands)?;
        let list = self.find(from, list)?;
        let Kind::Directive { name, rest } = self.routine.statements.get(list + 1)?.kind else {
            return None;
        };
        // The splice repeats the table beside the branch, where its names must mean the same.
        let find =
            |name: &str| self.find(list, name).filter(|&at| self.find(from, name) == Some(at));
        let mut targets = Vec::new();
        for entry in words::operands(&self.code[rest]) {
            match entry.trim_end_matches('>').split_once('<') {
                Some((stem, count)) => {
                    for number in 0..words::integer(count.trim())? {
                        targets.push(find(&format!("{}{number}", stem.trim()))?);
                    }
                }
                None => targets.push(find(entry)?),
            }
            if targets.len() > limits::PTX_BRANCH_TARGETS {
                break;
            }
        }
        (&self.code[name] == ".branchtargets" && !targets.is_empty()).then_some(targets)
    }
}
