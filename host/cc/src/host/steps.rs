//! Cuts a region into steps. Each parallel nest is a kernel, and so is each stretch of other code, with one
//! work-item. The host runs the control flow between them, and whatever touches only scalars.

use std::collections::BTreeMap;

use super::region::Region;
use super::storage::Storage;
use crate::analysis::{Mode, Uses, leaves, stray_jump};
use crate::device::{Binding, Kernel, Work};
use crate::directive::{Directive, Item, VariableId};
use crate::error::Result;
use crate::source::Span;
use crate::syntax::{Kind, Node};

impl<'a> Region<'_, '_, 'a> {
    /// The steps of the region's own `statement`.
    pub(super) fn whole(&mut self, statement: &'a Node) -> Result<String> {
        let found = match self.directive.is_of_loop() {
            true => self.of_loop(statement.unbraced(), Some(self.directive))?,
            false => self
                .of_gangs(statement)?
                .map_or_else(|| self.distribute(statement), |text| Ok(Some(text)))?,
        };
        found
            .map_or_else(|| self.alone(Work::Statements(vec![statement]), self.node.span, true), Ok)
    }

    /// The steps of `node`, unless nothing in it is parallel.
    fn distribute(&mut self, node: &'a Node) -> Result<Option<String>> {
        match &node.kind {
            Kind::Construct(own) if own.is_of_loop() => {
                self.of_loop(node.children[0].unbraced(), Some(own))
            }
            Kind::Construct(own)
                if !own.is_compute() && own.name != "atomic" && !own.has_word("data") =>
            {
                self.within(own, &node.children[0], |region| region.distribute(&node.children[0]))
            }
            Kind::For => self.of_loop(node, None),
            Kind::Block => self.block(node, false),
            Kind::If | Kind::While | Kind::Do => self.control(node, false),
            _ => Ok(self.too_tangled(node, "a `switch` or a label")),
        }
    }

    fn too_tangled(&mut self, node: &Node, what: &str) -> Option<String> {
        let inner = node
            .all()
            .find(|inner| inner.directive().is_some_and(|own| own.is_of_loop() && !own.has("seq")));
        if let Some(inner) = inner.filter(|_| !self.directive.has_word("serial")) {
            self.host.warn(
                inner.span,
                &format!("this loop runs in order, since it is inside code with {what}"),
            );
        }
        None
    }

    fn of_loop(
        &mut self,
        node: &'a Node,
        directive: Option<&'a Directive>,
    ) -> Result<Option<String>> {
        if let Some(text) = self.parallel(node, directive)? {
            return Ok(Some(text));
        }
        match directive.filter(|own| !std::ptr::eq(*own, self.directive)) {
            Some(own) => self.within(own, node, |region| region.control(node, false)),
            None => self.control(node, false),
        }
    }

    /// An `if` or a loop that the host runs, if it has to or if something parallel is inside.
    fn control(&mut self, node: &'a Node, has_to: bool) -> Result<Option<String>> {
        let is_body = |at: usize| match node.kind {
            Kind::If => at > 0,
            Kind::Do => at == 0,
            _ => at + 1 == node.children.len(),
        };
        let start = node.children.first().filter(|own| matches!(own.kind, Kind::Declarations));
        let (outer_loop, declared) =
            (self.outer_loop, start.map(|own| self.place(own, node)).transpose()?);
        self.outer_loop = outer_loop.or(node.is_loop().then_some(node));
        let found = node
            .children
            .iter()
            .enumerate()
            .map(|(at, part)| if is_body(at) { self.distribute(part) } else { Ok(None) });
        let found = found.collect::<Result<Vec<_>>>()?;
        self.outer_loop = outer_loop;
        if !has_to && found.iter().all(Option::is_none) {
            return Ok(None);
        }
        let (mut edits, mut around) = (Vec::new(), [String::new(), String::new()]);
        if let Some((start, [first, last])) = start.zip(declared) {
            around = [first + &self.initialise(start)?, last];
            edits.push((start.span, ";".into()));
        }
        for ((at, part), found) in node.children.iter().enumerate().zip(found) {
            let is_test = !matches!(node.kind, Kind::For) || at == 1;
            edits.push(match found {
                _ if matches!(part.kind, Kind::Empty | Kind::Declarations) => continue,
                Some(text) => (part.span, format!("{{{text}}}")),
                None if is_body(at) => (part.span, format!("{{{}}}", self.serial(&[part])?)),
                None => (part.span, self.value(part, if is_test { "!!" } else { "(void)" })?),
            });
        }
        let (source, [first, last]) = (&self.unit.source, around);
        Ok(Some(format!(
            "{{{first}{}{} {last}}}",
            source.marker(node.span.start),
            source.edited(node.span, edits)
        )))
    }

    fn block(&mut self, node: &'a Node, has_to: bool) -> Result<Option<String>> {
        if node.children.iter().any(|child| stray_jump(child).is_some()) {
            return Ok(self.too_tangled(node, "a `goto`"));
        }
        let (mut found, mut declared) = (Vec::new(), BTreeMap::new());
        for (at, child) in node.children.iter().enumerate() {
            if matches!(child.kind, Kind::Declarations) {
                declared.insert(at, self.place(child, node)?);
            }
            found.push(self.distribute(child)?);
        }
        if !has_to && found.iter().all(Option::is_none) {
            return Ok(None);
        }
        let (mut text, mut end, mut pending) = (String::new(), String::new(), Vec::new());
        for ((at, child), found) in node.children.iter().enumerate().zip(found) {
            if found.is_none() && !declared.contains_key(&at) && !leaves(child, true) {
                pending.push(child);
                continue;
            }
            text += &self.serial(&std::mem::take(&mut pending))?;
            text += &match (found, declared.remove(&at)) {
                (Some(steps), _) => steps,
                (_, Some([first, last])) => {
                    end += &last;
                    first + &self.initialise(child)?
                }
                _ => self.serial(&[child])?,
            };
        }
        Ok(Some(format!("{{{text}{} {end}}}", self.serial(&pending)?)))
    }

    /// Gives the variables of `declarations`, whose scope is `scope`, their storage. It gives the host's C for both ends.
    fn place(&mut self, declarations: &Node, scope: &Node) -> Result<[String; 2]> {
        let types = self.unit.types_of(declarations).unwrap_or_default();
        let (mut first, mut last) =
            (self.unit.source.marker(declarations.span.start) + &types, String::new());
        for part in &declarations.children {
            let Kind::Declaration(id) = part.kind else { continue };
            let own = &self.unit[id];
            first += &format!("{}; ", own.ty.declaration(&own.name));
            self.storage.insert(id, Storage::Host { is_seen_later: false });
            let later =
                scope.children.iter().filter(|child| child.span.start >= declarations.span.end);
            if own.ty.is_aggregate() || Uses::of(later).has(id, Mode::Address) {
                let [start, end] = self.temporary(&Item::whole(id, &own.name), None)?;
                (first, last) = (first + &start, last + &end);
            }
        }
        Ok([first, last])
    }

    fn initialise(&mut self, declarations: &'a Node) -> Result<String> {
        let mut text = String::new();
        for part in &declarations.children {
            let (&Kind::Declaration(id), Some(value)) = (&part.kind, part.children.first()) else {
                continue;
            };
            let own = &self.unit[id];
            text += &match self.storage.get(&id) {
                _ if own.is_static && !own.ty.is_const() => {
                    self.alone(Work::Statements(vec![declarations]), part.span, false)?
                }
                _ if !own.has_initialiser => continue,
                Some(Storage::Host { .. })
                    if self.is_for_host(value) && !self.unit.text(value).starts_with('{') =>
                {
                    format!("{} = {};", own.name, self.unit.text(value))
                }
                _ => self.alone(Work::Initialise(id, value), part.span, false)?,
            };
        }
        Ok(text)
    }

    /// Whether `node` touches only what the host has.
    pub(super) fn is_for_host(&self, node: &Node) -> bool {
        let uses = Uses::of([node]);
        let is_here = |(id, modes): (&VariableId, &std::collections::BTreeSet<Mode>)| {
            modes.last() == Some(&Mode::Mention)
                || matches!(self.storage.get(id), Some(Storage::Host { .. }))
        };
        uses.accesses.is_empty()
            && uses.calls.is_empty()
            && uses.variables.iter().all(is_here)
            && !node.all().any(|own| {
                matches!(own.kind, Kind::Object | Kind::Assembly | Kind::Function(_))
                    || own.directive().is_some()
                    || own.is_loop()
            })
    }

    /// The host's C for the value of an expression, with `front` before it.
    pub(super) fn value(&mut self, node: &'a Node, front: &'static str) -> Result<String> {
        Ok(match self.is_for_host(node) {
            true => format!("{front}({})", self.unit.text(node)),
            false => format!(
                "({{ long __bbprof_result = 0; {} __bbprof_result; }})",
                self.alone(Work::Evaluate(node, front), node.span, false)?
            ),
        })
    }

    /// The steps of statements that have nothing parallel.
    fn serial(&mut self, nodes: &[&'a Node]) -> Result<String> {
        let source = &self.unit.source;
        let on_host = |nodes: &[&Node]| {
            String::from_iter(
                nodes.iter().map(|node| source.marker(node.span.start) + source.text(node.span)),
            )
        };
        let Some(first) = nodes.iter().position(|node| !self.is_for_host(node)) else {
            return Ok(on_host(nodes));
        };
        if let [only] = nodes
            && leaves(only, true)
        {
            let found = match only.kind {
                Kind::If => self.control(only, true)?,
                Kind::Block => self.block(only, true)?,
                _ => None,
            };
            return found.ok_or_else(|| {
                source.refuse(
                    only.span,
                    "this statement leaves a loop that has parallel loops inside",
                    "leave it from a plain `if`",
                )
            });
        }
        let last = nodes.iter().rposition(|node| !self.is_for_host(node)).unwrap_or(first);
        let kernel =
            self.alone(Work::Statements(nodes[first..=last].into()), nodes[first].span, false)?;
        Ok(on_host(&nodes[..first]) + &kernel + &on_host(&nodes[last + 1..]))
    }

    /// A kernel of one work-item. If it `is_all` of the region, no later step needs its scalars.
    pub(super) fn alone(&mut self, work: Work<'a>, at: Span, is_all: bool) -> Result<String> {
        let uses = Uses::of(work.nodes());
        let initialised = if let Work::Initialise(id, _) = work { Some(id) } else { None };
        let bindings = uses.variables.keys().copied().chain(initialised).map(|id| {
            let changes = uses.changes(id) || initialised == Some(id);
            let binding = match self.storage.get(&id) {
                Some(&Storage::Host { is_seen_later }) if changes && (is_seen_later || !is_all) => {
                    Binding::Shared
                }
                _ => self.unchanged(id),
            };
            (id, binding)
        });
        let kernel = Kernel {
            function: self.host.function,
            at,
            axes: Vec::new(),
            bindings: bindings.collect(),
            work,
            group: "0".into(),
        };
        self.host.note(at, "a kernel of one work-item runs this in order");
        self.launch(&kernel)
    }

    /// What `id` is in a kernel that gives the host nothing back for it.
    pub(super) fn unchanged(&self, id: VariableId) -> Binding {
        match self.storage.get(&id) {
            Some(Storage::Host { .. }) => Binding::Value,
            Some(Storage::OfGang(item))
                if self.unit[id].ty.is_pointer() && !item.sections.is_empty() =>
            {
                Binding::Value
            }
            Some(_) => Binding::Reference,
            None => Binding::Own(Item::whole(id, &self.unit[id].name), None),
        }
    }
}
