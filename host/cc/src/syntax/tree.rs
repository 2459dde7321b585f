//! Statements and expressions, with the directives among them.

use std::rc::Rc;

use super::types::Type;
use crate::directive::{Directive, VariableId};
use crate::source::Span;

#[derive(Debug)]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) ty: Rc<Type>,
    pub(crate) is_global: bool,
    /// Whether it has one instance though it is in a function, or is of its file alone.
    pub(crate) is_static: bool,
    pub(crate) has_initialiser: bool,
    /// Whether this file has its memory.
    pub(crate) is_defined: bool,
    /// Where its first declaration names it.
    pub(crate) name_span: Span,
    /// That of a parameter which was written as an array.
    pub(crate) extent: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Block,
    Declarations,
    /// Its first child is its initialiser, if it has one.
    Declaration(VariableId),
    Typedef,
    /// The definition of a struct, a union or an enum.
    Tag,
    /// An expression and its semicolon.
    Statement,
    If,
    /// Its children are its three parts, and its body.
    For,
    While,
    Do,
    Switch,
    Case,
    Label(String),
    /// With its label, unless that is computed.
    Goto(Option<String>),
    Break,
    Continue,
    Return,
    Empty,
    /// A directive and its statement.
    Construct(Box<Directive>),
    Standalone(Box<Directive>),

    Variable(VariableId),
    /// A variable in the extent of a type. It has no text.
    Extent(VariableId),
    Function(String),
    Integer(i64),
    /// Any other number, or a constant of an enum.
    Constant,
    /// A string or a compound literal.
    Object,
    Load,
    Decay,
    Conversion,
    Cast,
    Parentheses,
    Unary(String),
    Binary(String),
    Assignment(String),
    Subscript,
    Member {
        is_arrow: bool,
    },
    Call,
    /// `sizeof`, `_Alignof` or `typeof`.
    Size,
    Assembly,
    Other,
}

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) kind: Kind,
    pub(crate) span: Span,
    pub(crate) ty: Rc<Type>,
    pub(crate) children: Vec<Node>,
}

impl Node {
    /// Itself and all below it, in the order of the text.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|next| pending.extend(next.children.iter().rev()))
        })
    }

    /// Without parentheses, and without what the compiler has put around it.
    pub(crate) fn bare(&self) -> &Self {
        match (&self.kind, &self.children[..]) {
            (Kind::Parentheses | Kind::Load | Kind::Decay | Kind::Conversion, [inner]) => {
                inner.bare()
            }
            _ => self,
        }
    }

    /// The one statement inside any number of braces.
    pub(crate) fn unbraced(&self) -> &Self {
        match (&self.kind, &self.children[..]) {
            (Kind::Block, [only]) => only.unbraced(),
            _ => self,
        }
    }

    pub(crate) fn variable(&self) -> Option<VariableId> {
        if let Kind::Variable(id) = self.bare().kind { Some(id) } else { None }
    }

    pub(crate) fn directive(&self) -> Option<&Directive> {
        if let Kind::Construct(own) | Kind::Standalone(own) = &self.kind { Some(own) } else { None }
    }

    /// The function that it calls by name.
    pub(crate) fn callee(&self) -> Option<&str> {
        match (&self.kind, &self.children.first()?.bare().kind) {
            (Kind::Call, Kind::Function(name)) => Some(name),
            _ => None,
        }
    }

    pub(crate) fn is_loop(&self) -> bool {
        matches!(self.kind, Kind::For | Kind::While | Kind::Do)
    }

    /// Makes its labels local to the braces around this, so that its text can be there twice.
    pub(crate) fn local_labels(&self) -> String {
        let local = |node: &Self| {
            if let Kind::Label(name) = &node.kind {
                format!("__label__ {name}; ")
            } else {
                String::new()
            }
        };
        self.all().map(local).collect()
    }
}

pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) name_span: Span,
    /// As in `int f()`, or in a definition that declares its parameters after their list.
    pub(crate) lacks_prototype: bool,
    pub(crate) body: Option<Node>,
}
