//! The variables and the memory that a piece of code touches.

use std::collections::{BTreeMap, BTreeSet};

use crate::directive::{VariableId, is_among};
use crate::syntax::{Kind, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    /// It is not evaluated.
    Mention,
    Read,
    Write,
    Update,
    Address,
    /// It is the target of an atomic construct.
    Atomic,
}

/// A read or a write through a subscript, a member or a pointer, or of a whole struct.
pub(crate) struct Access<'a> {
    pub(crate) node: &'a Node,
    /// The variable that its address starts from.
    pub(crate) root: Option<VariableId>,
    pub(crate) is_write: bool,
    /// Those of the root, up to its first member, as far as they are known.
    pub(crate) subscripts: Vec<&'a Node>,
    /// Whether its address comes from a pointer in memory.
    pub(crate) is_indirect: bool,
}

#[derive(Default)]
pub(crate) struct Uses<'a> {
    /// Those that are declared outside.
    pub(crate) variables: BTreeMap<VariableId, BTreeSet<Mode>>,
    pub(crate) declared: BTreeSet<VariableId>,
    /// Those of them that are changed after their declaration.
    pub(crate) reassigned: BTreeSet<VariableId>,
    /// Those that some construct makes private. They may be used outside it too.
    privatised: BTreeSet<VariableId>,
    pub(crate) accesses: Vec<Access<'a>>,
    /// Arrays and pointers whose memory may be reached under another name.
    pub(crate) escaped: BTreeSet<VariableId>,
    pub(crate) calls: Vec<&'a Node>,
    /// Those that a construct around the present place has made private.
    private: Vec<VariableId>,
    is_in_atomic: bool,
}

impl<'a> Uses<'a> {
    pub(crate) fn of(nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut uses = Self::default();
        nodes.into_iter().for_each(|node| uses.visit(node, Mode::Read));
        uses
    }

    pub(crate) fn has(&self, id: VariableId, mode: Mode) -> bool {
        self.variables.get(&id).is_some_and(|modes| modes.contains(&mode))
    }

    /// Whether the value of the variable itself may change.
    pub(crate) fn changes(&self, id: VariableId) -> bool {
        self.variables.get(&id).is_some_and(|modes| modes.last() >= Some(&Mode::Write))
    }

    /// Whether the name stands for one value throughout.
    pub(crate) fn is_invariant(&self, id: VariableId) -> bool {
        !self.changes(id) && !self.declared.contains(&id) && !self.privatised.contains(&id)
    }

    /// Whether the array, the struct or what the pointer points to may change.
    pub(crate) fn writes(&self, id: VariableId) -> bool {
        self.escaped.contains(&id)
            || self.accesses.iter().any(|own| own.is_write && own.root == Some(id))
    }

    /// Whether it may touch that memory at all.
    pub(crate) fn follows(&self, id: VariableId) -> bool {
        self.escaped.contains(&id) || self.accesses.iter().any(|own| own.root == Some(id))
    }

    fn note(&mut self, id: VariableId, mode: Mode) {
        if self.declared.contains(&id) {
            self.reassigned.extend((mode >= Mode::Write).then_some(id));
        } else if !self.private.contains(&id) {
            self.variables.entry(id).or_default().insert(mode);
        }
    }

    fn escape(&mut self, id: Option<VariableId>) {
        self.escaped.extend(id.filter(|id| !self.private.contains(id)));
    }

    fn visit(&mut self, node: &'a Node, mode: Mode) {
        let changing = |mode| if self.is_in_atomic { Mode::Atomic } else { mode };
        let modes = match &node.kind {
            &Kind::Variable(id) if mode == Mode::Mention => return self.note(id, mode),
            _ if mode == Mode::Mention => [mode; 2],
            Kind::Variable(_) if node.ty.is_aggregate() => return self.access(node, mode),
            &Kind::Variable(id) => {
                self.escape((node.ty.is_pointer() && mode != Mode::Write).then_some(id));
                return self.note(id, mode);
            }
            &Kind::Extent(id) => return self.note(id, Mode::Read),
            Kind::Subscript | Kind::Member { .. } => return self.access(node, mode),
            Kind::Unary(operator) => match operator.as_str() {
                "*" => return self.access(node, mode),
                "&" => [Mode::Address; 2],
                "++" | "--" => [changing(Mode::Update); 2],
                "__real" | "__imag" if mode == Mode::Write => [Mode::Update; 2],
                "__real" | "__imag" | "__extension__" => [mode; 2],
                _ => return self.compare(node),
            },
            Kind::Binary(operator) if is_among(operator, "== != < <= > >= && ||") => {
                return self.compare(node);
            }
            Kind::Cast if node.ty.is_integer() => return self.compare(node),
            Kind::Assignment(operator) if operator == "=" => [changing(Mode::Write), Mode::Read],
            Kind::Assignment(_) => [changing(Mode::Update), Mode::Read],
            Kind::Parentheses => [mode; 2],
            Kind::Decay => [Mode::Address; 2],
            Kind::Size => [Mode::Mention; 2],
            &Kind::Declaration(id) => {
                self.declared.insert(id);
                [Mode::Read; 2]
            }
            Kind::Construct(directive) => {
                directive
                    .items("firstprivate")
                    .for_each(|(_, item)| self.note(item.variable, Mode::Read));
                let outer = (
                    self.private.len(),
                    std::mem::replace(&mut self.is_in_atomic, directive.name == "atomic"),
                );
                self.private
                    .extend(directive.items("private firstprivate").map(|(_, item)| item.variable));
                self.privatised.extend(&self.private[outer.0..]);
                node.children.iter().for_each(|child| self.visit(child, Mode::Read));
                self.private.truncate(outer.0);
                self.is_in_atomic = outer.1;
                return;
            }
            Kind::Call => {
                self.calls.push(node);
                [Mode::Read; 2]
            }
            _ => [Mode::Read; 2],
        };
        for (at, child) in node.children.iter().enumerate() {
            self.visit(child, modes[at.min(1)]);
        }
    }

    /// A pointer that is only compared leads nowhere.
    fn compare(&mut self, node: &'a Node) {
        for child in &node.children {
            match child.variable() {
                Some(id) => self.note(id, Mode::Read),
                None => self.visit(child, Mode::Read),
            }
        }
    }

    fn access(&mut self, node: &'a Node, mode: Mode) {
        let mut access = Access {
            node,
            root: None,
            is_write: mode >= Mode::Write,
            subscripts: Vec::new(),
            is_indirect: false,
        };
        let mut at = node;
        loop {
            let pointer = at.children.iter().position(|child| child.ty.is_pointer());
            let (inner, subscript) = match (&at.kind, pointer) {
                (&Kind::Variable(id), _) => {
                    self.note(id, Mode::Read);
                    access.root = Some(id);
                    break;
                }
                (Kind::Parentheses | Kind::Decay, _) => {
                    at = &at.children[0];
                    continue;
                }
                (Kind::Load, _) => {
                    at = &at.children[0];
                    access.is_indirect |= at.variable().is_none();
                    continue;
                }
                (Kind::Subscript, Some(inner)) => (inner, at.children.get(1 - inner)),
                (Kind::Member { .. }, _) => (0, None),
                (Kind::Unary(operator), Some(inner)) if operator == "*" => (inner, None),
                (Kind::Binary(operator), Some(inner)) if operator != "," => (inner, None),
                (Kind::Cast | Kind::Conversion, Some(inner)) => (inner, None),
                (Kind::Object | Kind::Subscript | Kind::Unary(_), _) if !matches!(&at.kind, Kind::Unary(own) if own != "*") =>
                {
                    return at.children.iter().for_each(|child| self.visit(child, Mode::Read));
                }
                _ => break self.visit(at, Mode::Read),
            };
            match subscript {
                Some(subscript) => access.subscripts.insert(0, subscript),
                None => access.subscripts.clear(),
            }
            let others = at.children.iter().enumerate().filter(|&(place, _)| place != inner);
            others.for_each(|(_, child)| self.visit(child, Mode::Read));
            at = &at.children[inner];
        }
        if mode == Mode::Address {
            self.escape(access.root);
            access.is_write = false;
        }
        if (mode != Mode::Address || access.is_indirect)
            && !access.root.is_some_and(|id| self.private.contains(&id) && !access.is_indirect)
        {
            self.accesses.push(access);
        }
    }
}
