//! Makes a tree of clang's dump, resolves names, and puts each directive at its statement.

mod dump;
mod tree;
mod types;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use tree::{Function, Kind, Node, Variable};
pub(crate) use types::{Class, Extent, Type};

use crate::directive::{Directive, Item, VariableId};
use crate::error::{Error, Result};
use crate::source::{Source, Span};
use crate::words::{bracketed, first_name, in_typeof, names};
use dump::Raw;
use types::Types;

/// One file with its headers.
pub(crate) struct Unit {
    pub(crate) source: Source,
    variables: Vec<Variable>,
    /// Each declaration and each definition.
    pub(crate) functions: Vec<Function>,
    /// The directives outside functions.
    pub(crate) outer: Vec<Directive>,
    /// The variables outside functions, each where it is declared.
    pub(crate) globals: Vec<(Span, VariableId)>,
    /// The names of bit-fields, in any struct.
    pub(crate) bit_fields: FxHashSet<String>,
}

impl std::ops::Index<VariableId> for Unit {
    type Output = Variable;

    fn index(&self, id: VariableId) -> &Variable {
        &self.variables[id.0]
    }
}

impl Unit {
    /// `json` is clang's dump of `source`.
    pub(crate) fn new(source: Source, json: &[u8]) -> Result<Self> {
        let root = Raw::read(json)
            .map_err(|cause| Error::Unreadable("clang's syntax tree", cause.into()))?;
        let unit = Self {
            source,
            variables: Vec::new(),
            functions: Vec::new(),
            outer: Vec::new(),
            globals: Vec::new(),
            bit_fields: FxHashSet::default(),
        };
        let mut reader = Reader {
            unit,
            types: Types::default(),
            ids: FxHashMap::default(),
            scopes: vec![FxHashMap::default()],
            taken: 0,
        };
        for raw in root.inner.iter().filter(|raw| !raw.is_implicit) {
            reader.outer_directives(raw.span().start)?;
            if let Some(Node { kind: Kind::Declaration(id), span, .. }) = reader.declaration(raw)? {
                reader.unit.globals.push((span, id));
            }
        }
        reader.outer_directives(usize::MAX)?;
        Ok(reader.unit)
    }

    pub(crate) fn text(&self, node: &Node) -> &str {
        self.source.text(node.span)
    }

    /// The same on one line and without spaces, to compare or to show.
    pub(crate) fn squeezed(&self, node: &Node) -> String {
        let lines = self.text(node).lines().filter(|line| !line.starts_with('#'));
        lines.flat_map(str::split_whitespace).collect()
    }

    /// The text that declares the types of a statement's `declarations`, unless they have variable extents.
    pub(crate) fn types_of(&self, declarations: &Node) -> Option<String> {
        let parts = &declarations.children;
        if let Some(typedef) = parts.iter().find(|part| matches!(part.kind, Kind::Typedef)) {
            return typedef.children.is_empty().then(|| self.text(declarations).into());
        }
        parts
            .iter()
            .find(|part| matches!(part.kind, Kind::Tag))
            .map(|tag| format!("{};", self.text(tag)))
    }

    pub(crate) fn bodies(&self) -> impl Iterator<Item = (&Function, &Node)> {
        self.functions.iter().filter_map(|function| Some((function, function.body.as_ref()?)))
    }

    /// Those inside functions and outside.
    pub(crate) fn directives(&self) -> impl Iterator<Item = &Directive> {
        self.bodies()
            .flat_map(|(_, body)| body.all().filter_map(Node::directive))
            .chain(&self.outer)
    }
}

struct Reader {
    unit: Unit,
    types: Types,
    /// By clang's ids.
    ids: FxHashMap<String, VariableId>,
    scopes: Vec<FxHashMap<String, VariableId>>,
    /// How many pragmas have their places.
    taken: usize,
}

impl Reader {
    fn find(&self, name: &str) -> Option<VariableId> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name).copied())
    }

    fn directive_before(&mut self, at: usize) -> Option<Directive> {
        let pragma =
            self.unit.source.pragmas.get(self.taken).filter(|pragma| pragma.span.start < at)?;
        self.taken += 1;
        Some(Directive::new(pragma, &|name| self.find(name)))
    }

    fn outer_directives(&mut self, before: usize) -> Result<()> {
        while let Some(directive) = self.directive_before(before) {
            if !directive.is_declarative() {
                return Err(self.unit.source.refuse(
                    directive.span,
                    format!("`{}` is outside any function", directive.name),
                    "move it before a statement",
                ));
            }
            self.unit.outer.push(directive);
        }
        Ok(())
    }

    fn node(&mut self, kind: Kind, span: Span, children: Vec<Node>) -> Node {
        Node { kind, span, ty: self.types.parse("void"), children }
    }

    fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(FxHashMap::default());
        let result = inside(self);
        self.scopes.pop();
        result
    }

    fn declaration(&mut self, raw: &Raw) -> Result<Option<Node>> {
        let span = raw.span();
        let kind = match raw.kind.as_str() {
            "VarDecl" | "ParmVarDecl" => return self.variable(raw).map(Some),
            "TypedefDecl" => {
                self.types.add_typedef(&raw.name, raw.spelling());
                Kind::Typedef
            }
            "RecordDecl" => {
                let mut is_foreign = false;
                for part in &raw.inner {
                    self.declaration(part)?;
                    self.unit.bit_fields.extend(part.is_bitfield.then(|| part.name.clone()));
                    is_foreign |= part.kind == "FieldDecl"
                        && self.types.parse(part.spelling()).element().class()
                            == Some(Class::Foreign);
                }
                self.types.add_record(&raw.name, self.unit.source.text(span), is_foreign);
                Kind::Tag
            }
            "EnumDecl" => Kind::Tag,
            "FunctionDecl" => {
                let body = self.scoped(|this| {
                    let mut body = None;
                    for part in &raw.inner {
                        match part.kind.as_str() {
                            "CompoundStmt" => body = Some(this.statement(part)?),
                            _ => _ = this.declaration(part)?,
                        }
                    }
                    Ok(body)
                })?;
                let end = body.as_ref().map_or(span.end, |own| own.span.start);
                let after = self.unit.source.text(Span { start: raw.loc.span().end, end });
                let lists = bracketed(after.trim_start(), '(');
                self.unit.functions.push(Function {
                    lacks_prototype: lists
                        .is_some_and(|(list, rest)| list.is_empty() || rest.contains(';')),
                    name: raw.name.clone(),
                    span,
                    name_span: raw.loc.span(),
                    body,
                });
                return Ok(None);
            }
            _ => return Ok(None),
        };
        let children = if matches!(kind, Kind::Typedef) { self.extents(raw) } else { Vec::new() };
        Ok(Some(self.node(kind, span, children)))
    }

    fn variable(&mut self, raw: &Raw) -> Result<Node> {
        let (ty, extents) = (self.types.parse(raw.spelling()), self.extents(raw));
        let after = self.unit.source.text(Span { start: raw.loc.span().end, end: raw.span().end });
        let mut extent = bracketed(after.trim_start(), '[').map_or("", |(extent, _)| extent);
        while let ("static" | "const" | "restrict" | "__restrict" | "__restrict__", rest) =
            first_name(extent)
        {
            extent = rest;
        }
        let extent = (ty.is_pointer() && !extent.is_empty()).then(|| extent.into());
        let is_global = self.scopes.len() == 1 || raw.storage_class == "extern";
        let (name, has_initialiser) = (raw.name.clone(), raw.init.is_some());
        let own = Variable {
            name,
            ty: ty.clone(),
            is_global,
            is_static: raw.storage_class == "static",
            has_initialiser,
            is_defined: has_initialiser || raw.storage_class != "extern",
            name_span: raw.loc.span(),
            extent,
        };
        let all = &mut self.unit.variables;
        let id = self.scopes[0]
            .get(&raw.name)
            .copied()
            .filter(|_| is_global)
            .unwrap_or(VariableId(all.len()));
        match all.get_mut(id.0) {
            Some(earlier) => {
                earlier.ty = own.ty;
                earlier.has_initialiser |= has_initialiser;
                earlier.is_defined |= own.is_defined;
            }
            None => all.push(own),
        }
        self.ids.insert(raw.id.clone(), id);
        self.scopes.last_mut().into_iter().for_each(|scope| _ = scope.insert(raw.name.clone(), id));
        let initialiser = raw
            .inner
            .first()
            .filter(|_| has_initialiser)
            .map(|raw| self.expression(raw))
            .transpose()?;
        Ok(Node {
            kind: Kind::Declaration(id),
            span: raw.span(),
            ty,
            children: initialiser.into_iter().chain(extents).collect(),
        })
    }

    /// The dump has no expressions for the extents of a type, nor for the operands of `typeof`.
    fn extents(&mut self, raw: &Raw) -> Vec<Node> {
        let spelled = raw.spelling().split_once('[').map_or("", |(_, extents)| extents);
        let found = Vec::from_iter(names(spelled).filter_map(|name| self.find(name)));
        let span = Span { end: raw.span().start, ..raw.span() };
        let extents = found.into_iter().map(|id| self.node(Kind::Extent(id), span, Vec::new()));
        let mut all = Vec::from_iter(extents);
        let end = match raw.kind.as_str() {
            "CStyleCastExpr" => raw.inner.first().map_or(span.end, |operand| operand.span().start),
            _ => raw.loc.span().start,
        };
        let written = Span { end, ..span };
        let mentions =
            in_typeof(self.unit.source.text(written)).into_iter().filter_map(|(at, name)| {
                let start = written.start + at;
                Some((self.find(name)?, Span { start, end: start + name.len() }))
            });
        for (id, span) in Vec::from_iter(mentions) {
            let ty = self.unit[id].ty.clone();
            let name = Node { kind: Kind::Variable(id), span, ty, children: Vec::new() };
            all.push(self.node(Kind::Size, span, vec![name]));
        }
        all
    }

    /// `raw` with its constructs, after the directives that stand alone before it.
    fn statements(&mut self, raw: &Raw) -> Result<Vec<Node>> {
        let mut all = Vec::new();
        while let Some(mut directive) = self.directive_before(raw.span().start) {
            let span = directive.span;
            if !directive.is_construct() {
                all.push(self.node(Kind::Standalone(directive.into()), span, Vec::new()));
                continue;
            }
            let inner = self.only_statement(raw)?;
            if matches!(inner.kind, Kind::Declarations) {
                return Err(self.lacks_statement(&directive));
            }
            self.add_counters(&mut directive, &inner);
            let span = Span { end: inner.span.end, ..span };
            all.push(self.node(Kind::Construct(directive.into()), span, vec![inner]));
            return Ok(all);
        }
        all.push(self.statement(raw)?);
        Ok(all)
    }

    /// Gives `directive` the counters of its loops that are declared outside them.
    fn add_counters(&self, directive: &mut Directive, statement: &Node) {
        let depth = directive.depth().filter(|_| directive.is_of_loop()).unwrap_or(0);
        for own in statement.all().filter(|node| matches!(node.kind, Kind::For)).take(depth) {
            let start = own.children[0].bare();
            if let (Kind::Assignment(operator), [target, first]) =
                (&start.kind, &start.children[..])
                && let Some(id) = target.variable().filter(|_| operator == "=")
                && first.all().all(|part| part.variable() != Some(id))
            {
                directive.add_counter(Item::whole(id, &self.unit[id].name));
            }
        }
    }

    fn lacks_statement(&self, directive: &Directive) -> Error {
        self.unit.source.refuse(
            directive.span,
            format!("`{}` is not followed by a statement", directive.name),
            "put it before a loop or a block",
        )
    }

    fn only_statement(&mut self, raw: &Raw) -> Result<Node> {
        <[Node; 1]>::try_from(self.statements(raw)?).map(|[only]| only).map_err(|all| {
            let what =
                "a directive that stands alone cannot be where just one statement is expected";
            self.unit.source.refuse(
                all.first().map_or(raw.span(), |first| first.span),
                what,
                "put it in braces",
            )
        })
    }

    fn block(&mut self, raw: &Raw) -> Result<Vec<Node>> {
        let mut all = Vec::new();
        for part in &raw.inner {
            all.extend(self.statements(part)?);
        }
        while let Some(directive) = self.directive_before(raw.span().end) {
            if directive.is_construct() {
                return Err(self.lacks_statement(&directive));
            }
            let span = directive.span;
            all.push(self.node(Kind::Standalone(directive.into()), span, Vec::new()));
        }
        Ok(all)
    }

    fn statement(&mut self, raw: &Raw) -> Result<Node> {
        let (mut span, mut children) = (raw.span(), Vec::new());
        let target = || first_name(first_name(self.unit.source.text(span)).1).0.to_owned();
        // Each letter is a part: an expression, a statement, or one that C does not have.
        let (kind, parts) = match raw.kind.as_str() {
            "CompoundStmt" => {
                let children = self.scoped(|this| this.block(raw))?;
                return Ok(self.node(Kind::Block, span, children));
            }
            "DeclStmt" => {
                for part in &raw.inner {
                    children.extend(self.declaration(part)?);
                }
                return Ok(self.node(Kind::Declarations, span, children));
            }
            "NullStmt" => return Ok(self.node(Kind::Empty, span, children)),
            "IfStmt" => (Kind::If, "ess"),
            "ForStmt" => (Kind::For, "e-ees"),
            "WhileStmt" => (Kind::While, "es"),
            "DoStmt" => (Kind::Do, "se"),
            "SwitchStmt" => (Kind::Switch, "es"),
            "CaseStmt" | "DefaultStmt" => (Kind::Case, ""),
            "LabelStmt" => (Kind::Label(raw.name.clone()), ""),
            "AttributedStmt" => (Kind::Other, ""),
            "GotoStmt" => (Kind::Goto(Some(target())), "-"),
            "IndirectGotoStmt" => (Kind::Goto(None), "e"),
            "BreakStmt" => (Kind::Break, "-"),
            "ContinueStmt" => (Kind::Continue, "-"),
            "ReturnStmt" => (Kind::Return, "e"),
            "GCCAsmStmt" => (Kind::Assembly, "-"),
            _ => {
                children.push(self.expression(raw)?);
                (Kind::Statement, "-")
            }
        };
        self.scoped(|this| {
            for (letter, part) in parts.chars().zip(&raw.inner) {
                match letter {
                    'e' => children.push(this.expression(part)?),
                    's' => children.push(this.only_statement(part)?),
                    _ => {}
                }
            }
            Ok(())
        })?;
        if let (Some(last), "") = (raw.inner.last(), parts) {
            children.extend(self.statements(last)?);
        }
        // A hint such as `#pragma unroll` is the start of its loop.
        if let (Kind::Other, [_]) = (&kind, &children[..]) {
            return Ok(children.remove(0));
        }
        span.end = match children.last() {
            Some(last) if parts.is_empty() || parts.ends_with('s') => last.span.end,
            _ => self.after_semicolon(span.end),
        };
        Ok(self.node(kind, span, children))
    }

    fn after_semicolon(&self, mut at: usize) -> usize {
        for line in self.unit.source.text.get(at..).unwrap_or_default().split_inclusive('\n') {
            match line.find(';').filter(|_| !line.starts_with('#')) {
                Some(found) => return at + found + 1,
                None => at += line.len(),
            }
        }
        at
    }

    fn expression(&mut self, raw: &Raw) -> Result<Node> {
        let referenced = raw.referenced_decl.as_deref();
        let kind = match (raw.kind.as_str(), raw.cast_kind.as_str()) {
            ("CompoundStmt" | "DeclStmt", _) => return self.statement(raw),
            ("", _) => Kind::Empty,
            ("DeclRefExpr", _) => match referenced.map(|own| (own, self.ids.get(&own.id))) {
                Some((_, Some(&id))) => Kind::Variable(id),
                Some((own, _)) if own.kind == "FunctionDecl" => Kind::Function(own.name.clone()),
                _ => Kind::Constant,
            },
            ("IntegerLiteral", _) => raw
                .value
                .as_str()
                .and_then(|text| text.parse().ok())
                .map_or(Kind::Constant, Kind::Integer),
            ("FloatingLiteral" | "CharacterLiteral", _) => Kind::Constant,
            ("StringLiteral" | "CompoundLiteralExpr" | "PredefinedExpr", _) => Kind::Object,
            ("ImplicitCastExpr", "LValueToRValue") => Kind::Load,
            ("ImplicitCastExpr", "ArrayToPointerDecay") => Kind::Decay,
            ("ImplicitCastExpr" | "ConstantExpr", _) => Kind::Conversion,
            ("CStyleCastExpr", _) => Kind::Cast,
            ("ParenExpr", _) => Kind::Parentheses,
            ("UnaryOperator", _) => Kind::Unary(raw.opcode.clone()),
            ("CompoundAssignOperator", _) => Kind::Assignment(raw.opcode.clone()),
            ("BinaryOperator", _) if raw.opcode == "=" => Kind::Assignment(raw.opcode.clone()),
            ("BinaryOperator", _) => Kind::Binary(raw.opcode.clone()),
            ("ArraySubscriptExpr", _) => Kind::Subscript,
            ("MemberExpr", _) => Kind::Member { is_arrow: raw.is_arrow },
            ("CallExpr", _) => Kind::Call,
            ("UnaryExprOrTypeTraitExpr", _) => Kind::Size,
            _ => Kind::Other,
        };
        let parts =
            raw.array_filler.iter().chain(&raw.inner).filter(|part| !part.kind.ends_with("Type"));
        let mut children = parts.map(|part| self.expression(part)).collect::<Result<Vec<_>>>()?;
        if matches!(kind, Kind::Cast) {
            children.extend(self.extents(raw));
        }
        let spelling = Some(raw.spelling()).filter(|own| !own.is_empty() && !own.starts_with('<'));
        Ok(Node {
            kind,
            span: raw.span(),
            ty: self.types.parse(spelling.unwrap_or("void")),
            children,
        })
    }
}
