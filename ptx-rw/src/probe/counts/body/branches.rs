//! Puts code on the edges that a branch takes.

use bbprof_counters::{BlockId, Site};
use rustc_hash::FxHashMap;

use super::{Body, guard};
use crate::edit::{Edits, emit};
use crate::edit::{Instruction, Span, words};

impl Body<'_> {
    fn label(&mut self) -> String {
        self.labels += 1;
        format!("$__bb_{}", self.labels)
    }

    /// Puts the code of the edges of `block` around `branch`, the instruction that ends it.
    pub(super) fn branch(
        &mut self,
        edits: &mut Edits,
        block: BlockId,
        span: Span,
        branch: Instruction,
    ) {
        let (code, cut) = (self.splicer.code, &self.shape.cuts[block]);
        let predicate = branch.guard.map(|guard| (&code[guard.name], guard.negated));
        let edge = cut.taken[0].edge;
        let is_table = branch.mnemonic(code) == "brx";
        let mut taken = if is_table { self.table(block, branch) } else { self.on_edge(edge) };
        let mut entering = String::new();
        self.enter_loop(&mut entering, edge);
        let is_plain = !is_table
            && !self.exits.routes.contains_key(&edge)
            && self.crossed(edge, Some(block)).is_none()
            && entering.is_empty();
        match predicate {
            _ if taken.is_empty() => {}
            Some((name, negated)) if is_plain => {
                taken.clear();
                self.bump(&mut taken, Site::Edge(edge), &guard(name, negated));
                edits.before(span, &taken);
            }
            _ => {
                if !is_table && !self.exits.routes.contains_key(&edge) {
                    let original =
                        words::one_line(&code[Span { start: branch.opcode.start, ..span }]);
                    emit!(taken, "{original}");
                }
                if let Some((name, negated)) = predicate {
                    let (unless, past) = (guard(name, !negated), self.label());
                    let uniform = if code[branch.opcode].contains(".uni") { ".uni" } else { "" };
                    taken = format!("{unless}bra{uniform} {past};{taken}\n\t{past}:");
                }
                edits.replace(span, taken.trim_start());
            }
        }
        edits.insert(span.end, cut.onward.map(|edge| self.on_edge(edge)).unwrap_or_default());
    }

    /// A `brx.idx` with a table of its own, whose entries pass through the code of their edges.
    /// It is empty if no edge has code.
    fn table(&mut self, block: BlockId, branch: Instruction) -> String {
        let code = self.splicer.code;
        let (mut stubs, mut entries, mut known) = (String::new(), Vec::new(), FxHashMap::default());
        for way in &self.shape.cuts[block].taken {
            let target = way.label.map_or("", |label| &code[label]);
            let entry = known.entry(way.edge).or_insert_with(|| {
                let lines = self.on_edge(way.edge);
                if lines.is_empty() {
                    return target.to_string();
                }
                let stub = self.label();
                emit!(stubs, "{stub}:{lines}");
                if !self.exits.routes.contains_key(&way.edge) {
                    emit!(stubs, "bra {target};");
                }
                stub
            });
            entries.push(entry.clone());
        }
        if stubs.is_empty() {
            return stubs;
        }
        let (list, entries, opcode) = (self.label(), entries.join(", "), &code[branch.opcode]);
        let index = words::operands(&code[branch.operands]).next().unwrap_or_default();
        format!("\n\t{list}: .branchtargets {entries};\n\t{opcode} {index}, {list};{stubs}")
    }
}
