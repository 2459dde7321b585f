//! Data clauses, and the directives that have nothing else.

use std::collections::BTreeSet;

use super::{Host, begin, condition};
use crate::analysis::Uses;
use crate::device::{Device, is_pure};
use crate::directive::{Clause, Directive, Item, VariableId, is_pointer};
use crate::error::Result;
use crate::source::Span;
use crate::syntax::{Extent, Node, Type, Unit};
use crate::words::literal;

pub(super) const CLAUSES: &str = "copy copyin copyout create present no_create attach detach delete device_resident map to from self host device";

/// An item with the runtime's flags, without their prefix.
pub(super) struct Mapping {
    pub(super) item: Item,
    pub(super) flags: Vec<&'static str>,
    /// Whether its section comes from the subscripts of a region.
    pub(super) is_inferred: bool,
}

impl Mapping {
    pub(super) fn new(item: Item, flags: Vec<&'static str>) -> Self {
        Self { item, flags, is_inferred: false }
    }

    fn of_clause(unit: &Unit, directive: &Directive, clause: &Clause, item: &Item) -> Self {
        let is_typed =
            ["to", "from", "alloc", "release", "delete"].iter().any(|own| clause.has(own));
        let mut flags = match clause.name.as_str() {
            "copy" => vec!["to", "from"],
            "map" if !is_typed && directive.has_word("enter") => vec!["to"],
            "map" if !is_typed => vec!["to", "from"],
            "copyin" => vec!["to"],
            "copyout" => vec!["from"],
            "present" => vec!["present"],
            "no_create" => vec!["optional"],
            "attach" | "detach" => vec!["attach"],
            "device" => vec!["to", "present"],
            "self" | "host" => vec!["from", "present"],
            "to" => vec!["to"],
            "from" => vec!["from"],
            _ => Vec::new(),
        };
        flags.extend(
            ["to", "from", "always", "zero", "present"].into_iter().filter(|own| clause.has(own)),
        );
        flags.extend((clause.has("delete") || directive.has("finalize")).then_some("finalize"));
        flags.extend(directive.has("if_present").then_some("optional"));
        let (mut item, own) = (item.clone(), &unit[item.variable]);
        if item.is_direct() && own.ty.is_pointer() && !flags.contains(&"attach") {
            match (&own.extent, item.sections.first_mut()) {
                (Some(extent), None) => item.sections.push(["0".into(), extent.clone()]),
                (Some(extent), Some([lower, length])) if length.is_empty() => {
                    *length = format!("({extent}) - ({lower})")
                }
                // This asks for what the pointer points to.
                (None, None) if clause.name == "present" => {
                    flags.push("bare");
                    item.sections.push(["0", "1"].map(Into::into))
                }
                _ => {}
            }
        }
        // A pointer that is an element has no section.
        if flags.contains(&"attach") && item.sections.iter().all(|[_, length]| length == "1") {
            item.path.extend(item.sections.drain(..).map(|[index, _]| format!("[{index}]")));
        }
        // It may be in memory that cannot be written.
        let moved = own.ty.layers().take(1 + item.sections.len()).last();
        if item.is_direct() && moved.is_some_and(Type::is_const) && !directive.has_word("update") {
            flags.retain(|&flag| flag != "from");
        }
        Self::new(item, flags)
    }

    fn initialiser(&self) -> String {
        let Self { item, flags, .. } = self;
        let dimensions = (0..item.sections.len()).map(|level| {
            let [object, lower, length] = item.dimension(level);
            let is_pointer = is_pointer(&object);
            let problem =
                literal(format!("the section of the pointer `{}` needs a length", item.path));
            let check = if item.sections[level][1].is_empty() {
                format!("_Static_assert(!{is_pointer}, {problem});")
            } else {
                String::new()
            };
            format!("{{{lower}, {length}, sizeof({object}[0]), ({{ {check} {is_pointer}; }})}}, ")
        });
        let rest = match item.sections.len() {
            0 if self.has("attach") => {
                let problem = literal(format!("`{}` is no pointer to attach or detach", item.path));
                format!("({{ _Static_assert({}, {problem}); 0; }})", is_pointer(&item.path))
            }
            0 => format!("sizeof({})", item.path),
            rank => format!(
                "0, {rank}, (struct __bbprof_dimension[]){{{}}}",
                String::from_iter(dimensions)
            ),
        };
        // A member that is a pointer passes for present if its target is.
        let excuse = match flags == &["present"] && item.sections.is_empty() && !item.is_direct() {
            true => format!(
                "({} && __bbprof_is_known(*(void **)&({})) ? __bbprof_optional : 0)",
                is_pointer(&item.path),
                item.path
            ),
            false => "0".into(),
        };
        let flags = String::from_iter(flags.iter().map(|flag| format!("__bbprof_{flag} | ")));
        let [holder, outer, bytes] = item.surroundings();
        let holder = if self.has("implicit") { "0" } else { &holder };
        let (name, path) = (literal(&item.path), &item.path);
        format!(
            "{{{name}, {flags}{excuse}, &({path}), {rest}, .holder = {holder}, .outer = {outer}, .outer_bytes = {bytes}}}, "
        )
    }

    pub(super) fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }
}

pub(super) fn mappings(unit: &Unit, directive: &Directive) -> Vec<Mapping> {
    directive
        .items(CLAUSES)
        .map(|(clause, item)| Mapping::of_clause(unit, directive, clause, item))
        .collect()
}

/// The runtime's two arguments for them.
pub(super) fn arguments(mappings: &[Mapping]) -> String {
    // The last is no constant, since clang would then take a global's address for that of its private copy.
    format!(
        "(struct __bbprof_item[]){{{}{{__builtin_frame_address(0)}}}}, {}",
        String::from_iter(mappings.iter().map(Mapping::initialiser)),
        mappings.len()
    )
}

/// What is copied, in words.
pub(super) fn describe(mappings: &[Mapping]) -> String {
    let what = |own: &Mapping| match (own.has("to"), own.has("from")) {
        _ if own.has("attach") => "attaches",
        (true, true) => "copies in and out",
        (true, _) => "copies in",
        (_, true) => "copies out",
        _ if own.has("present") || own.has("optional") => "finds",
        _ => "allocates",
    };
    let shown = || mappings.iter().filter(|own| !own.has("instead"));
    let groups = BTreeSet::from_iter(shown().map(what)).into_iter().map(|verb| {
        let items = shown().filter(|own| what(own) == verb).map(|own| match own.is_inferred {
            true => format!("{} (what its loops reach, unless it is present)", own.item.path),
            false => {
                format!("{}{}", own.item, if own.has("implicit") { " (implicit)" } else { "" })
            }
        });
        format!("{verb} {}", Vec::from_iter(items).join(", "))
    });
    let shared = Vec::from_iter(
        mappings.iter().filter(|own| own.has("shareable")).map(|own| own.item.path.as_str()),
    );
    let shared = (!shared.is_empty())
        .then(|| format!("a CPU device shares {} with the host", shared.join(", ")));
    Vec::from_iter(groups.chain(shared)).join("; ")
}

/// Marks those for which no one could tell the host's memory from a copy while `statement` runs.
/// It is a region's own, unless it `has_host_code`.
pub(super) fn share(unit: &Unit, mappings: &mut [Mapping], statement: &Node, has_host_code: bool) {
    let uses = Uses::of([statement]);
    let mut directives = statement.all().filter_map(Node::directive);
    let regions =
        statement.all().filter(|node| node.directive().is_some_and(Directive::is_compute));
    let regions = Vec::from_iter(
        regions.map(|node| node.span).chain((!has_host_code).then_some(statement.span)),
    );
    let is_on_device = |at: Span| regions.iter().any(|region| region.holds(at));
    let is_seen = uses.accesses.iter().any(|own| own.is_indirect || !is_on_device(own.node.span))
        || !uses.calls.iter().all(|call| is_pure(call))
        || directives.any(|own| {
            !is_on_device(own.span)
                || condition(own) != "1"
                || own.has("device")
                || own.has("firstprivate")
                || own.items("map").any(|(clause, _)| clause.has("always"))
        })
        || mappings.iter().filter(|own| !own.has("instead")).any(|own| {
            !own.item.is_direct()
                || own.has("attach")
                || own.item.sections.len() > 1
                    && unit[own.item.variable].ty.layers().skip(1).any(Type::is_pointer)
        });
    let returning = BTreeSet::from_iter(
        mappings.iter().filter(|own| own.has("from")).map(|own| own.item.variable),
    );
    let is_harmless = |id: VariableId| {
        uses.declared.contains(&id) || returning.contains(&id) && !uses.changes(id)
    };
    let mut written = uses
        .accesses
        .iter()
        .filter(|own| own.is_write)
        .map(|own| own.root)
        .chain(uses.escaped.iter().copied().map(Some));
    let all_return = written.all(|root| root.is_some_and(is_harmless));
    for own in mappings.iter_mut().filter(|own| !is_seen && own.item.is_direct()) {
        let is_array = !own.item.sections.is_empty() || unit[own.item.variable].ty.is_aggregate();
        let is_shareable =
            is_array && (own.has("from") || own.has("to") && all_return) && !own.has("zero");
        own.flags.extend(is_shareable.then_some("shareable"));
    }
}

/// Gives each device its copies of the file-scope variables that are declared for it.
pub(super) fn declarations(unit: &Unit) -> Result<String> {
    let mut all = Vec::new();
    for directive in unit.outer.iter().filter(|own| own.name == "declare") {
        if let Some((clause, _)) = directive.items("copy copyout present").next() {
            return Err(unit.source.refuse(
                directive.span,
                format!("`declare {}` is outside any function", clause.name),
                "use `create` or `copyin` there",
            ));
        }
        all.extend(mappings(unit, directive));
        let pointers = directive.items("deviceptr");
        all.extend(pointers.map(|(_, item)| Mapping::new(item.clone(), vec!["mirrored"])));
    }
    let linked = BTreeSet::from_iter(
        unit.outer.iter().flat_map(|own| own.items("link")).map(|(_, item)| item.variable),
    );
    // OpenMP's start with their initialisers, whatever the host has done to its own by then.
    let (mut copies, mut saves, mut stores) = (String::new(), String::new(), String::new());
    for id in Device::declared_globals(unit).difference(&linked).copied() {
        let (own, name, first) = (&unit[id], &unit[id].name, format!("__bbprof_first{}", id.0));
        if all.iter().any(|own| own.item.variable == id) {
            continue;
        }
        let flags = match own.has_initialiser {
            _ if own.ty.is_const() || !own.is_defined => vec!["to"],
            false => vec!["zero", "always"],
            true => {
                copies += &format!("static char {first}[sizeof {name}];\n");
                saves += &format!("__builtin_memcpy({first}, (void *)&{name}, sizeof {name}); ");
                stores += &format!("__bbprof_store(&{name}, {first}, sizeof {name}); ");
                Vec::new()
            }
        };
        all.push(Mapping::new(Item::whole(id, name), flags));
    }
    all.retain(|own| {
        !own.item.sections.is_empty()
            || !matches!(*unit[own.item.variable].ty, Type::Array(_, Extent::Unknown))
    });
    Ok(match all.is_empty() {
        true => String::new(),
        false => format!(
            "{copies}static void __bbprof_declared(void) {{ __bbprof_keep({}); {stores}}}\n\
             __attribute__((constructor(102))) static void __bbprof_declares(void) {{ {saves}__bbprof_declare(__bbprof_declared); }}\n",
            arguments(&all)
        ),
    })
}

impl<'a> Host<'_, 'a> {
    /// Holds the data of `directive` until the end of the scope.
    fn hold(&mut self, directive: &Directive, mappings: &[Mapping]) -> String {
        if !mappings.is_empty() {
            self.note(directive.span, &format!("`{}` {}", directive.name, describe(mappings)));
        }
        let name = format!("__bbprof_data{}", directive.span.start);
        format!(
            "__attribute__((cleanup(__bbprof_leave))) struct __bbprof_data {name} = {{0}}; {{ {}if ({}) __bbprof_open(&{name}, {}), __bbprof_end(); }}",
            self.site(directive, None),
            begin(directive),
            arguments(mappings)
        )
    }

    pub(super) fn declare(&mut self, directive: &'a Directive) -> Result<String> {
        self.around.push(directive);
        Ok(self.hold(directive, &mappings(self.unit, directive)))
    }

    pub(super) fn data_construct(
        &mut self,
        directive: &'a Directive,
        statement: &'a Node,
    ) -> Result<String> {
        let mut own = mappings(self.unit, directive);
        let addresses = self.device_addresses(directive, statement);
        if addresses.is_empty() {
            share(self.unit, &mut own, statement, true);
        }
        let held =
            if directive.name == "host_data" { String::new() } else { self.hold(directive, &own) };
        self.around.push(directive);
        let text = self.text(statement)?;
        self.around.pop();
        Ok(format!("{{ {held} {addresses} {text} }}"))
    }

    /// `enter data`, `exit data` and `update`.
    pub(super) fn data_directive(&mut self, directive: &Directive) -> Result<String> {
        let action = ["enter", "exit", "update"].into_iter().find(|word| directive.has_word(word));
        let action = action.ok_or_else(|| {
            self.unit.source.refuse(
                directive.span,
                format!("`{}` is inside a function", directive.name),
                "move it outside",
            )
        })?;
        let all = arguments(&mappings(self.unit, directive));
        Ok(format!(
            "{{ {}if ({}) __bbprof_{action}({all}), __bbprof_end(); }}",
            self.site(directive, None),
            begin(directive)
        ))
    }
}
