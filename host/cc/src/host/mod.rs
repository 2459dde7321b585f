//! The host's C: the file, with calls of the runtime in place of its directives.

mod addresses;
mod bindings;
mod data;
mod fallback;
mod implicit;
mod members;
mod metadirective;
mod nests;
mod range;
mod region;
mod steps;
mod storage;

use std::hash::BuildHasher;

pub(crate) use metadirective::without_choices;

use crate::analysis::{is_dead_after, leaves, stray_jump};
use crate::device::{Device, Manifest};
use crate::directive::{Directive, is_among};
use crate::error::Result;
use crate::source::{Edit, Span};
use crate::syntax::{Function, Kind, Node, Unit};
use crate::words::{first_name, literal, split};

pub(crate) struct Translation {
    pub(crate) host: String,
    pub(crate) device: Option<(String, Manifest)>,
    pub(crate) remarks: Remarks,
}

#[derive(Default)]
pub(crate) struct Remarks {
    pub(crate) warnings: Vec<String>,
    /// How each region was mapped, for those who ask.
    pub(crate) notes: Vec<String>,
}

pub(crate) fn translate(unit: &Unit) -> Result<Translation> {
    let source = &unit.source;
    let mut device = Device::new(unit, rustc_hash::FxBuildHasher.hash_one(&source.text));
    let (mut edits, mut remarks, mut names) = (Vec::new(), Remarks::default(), String::new());
    for directive in unit.outer.iter().filter(|own| !own.is_of_host()) {
        directive.check(source)?;
        edits.push((directive.span, String::new()));
    }
    unit.outer
        .iter()
        .filter(|own| own.is_of_host())
        .try_for_each(|own| own.check_for_host(source))?;
    for (function, body) in
        unit.bodies().filter(|(_, body)| body.all().any(|node| node.directive().is_some()))
    {
        // Clauses take the addresses of variables.
        let registers = source
            .text(function.span)
            .match_indices("register ")
            .map(|(at, _)| function.span.start + at);
        let is_keyword = |&at: &usize| {
            source.text[..at].trim_end().ends_with([';', '{', '}', '(', ','])
                || source.text[..at].trim_end_matches([' ', '\t']).ends_with('\n')
        };
        let registers = Vec::from_iter(
            registers
                .filter(is_keyword)
                .map(|start| (Span { start, end: start + 8 }, String::new())),
        );
        let mut host = Host {
            unit,
            function,
            device: &mut device,
            remarks: &mut remarks,
            names: &mut names,
            around: Vec::new(),
            words: registers,
        };
        host.edit(body, &mut edits)?;
        edits.extend(host.words);
    }
    let declarations = data::declarations(unit)?;
    let (device, addresses) = device.finish()?;
    let parts = [
        include_str!("../../runtime/interface.h"),
        &names,
        &source.edited(source.all(), edits),
        &declarations,
        &addresses,
    ];
    // The first marker names the object's source, for the linker's messages and for debuggers.
    let marker =
        source.text.lines().next().filter(|line| line.starts_with("# ")).unwrap_or_default();
    let host = format!("{marker}\n# 1 \"bbprof-host.h\"\n{}", parts.concat());
    Ok(Translation { host, device, remarks })
}

/// Translates one function.
struct Host<'h, 'a> {
    unit: &'a Unit,
    function: &'a Function,
    device: &'h mut Device<'a>,
    remarks: &'h mut Remarks,
    /// Declares the names that linking gives the kernels.
    names: &'h mut String,
    /// The data constructs and `declare` directives that hold the present place.
    around: Vec<&'a Directive>,
    /// Edits of words, wherever the text around them is kept.
    words: Vec<Edit>,
}

impl<'a> Host<'_, 'a> {
    fn text(&mut self, node: &'a Node) -> Result<String> {
        let mut edits = Vec::new();
        self.edit(node, &mut edits)?;
        edits.extend(self.words.iter().cloned());
        Ok(self.unit.source.marker(node.span.start) + &self.unit.source.edited(node.span, edits))
    }

    fn edit(&mut self, node: &'a Node, edits: &mut Vec<Edit>) -> Result<()> {
        let source = &self.unit.source;
        if let Some(directive) = node.directive().filter(|own| !own.is_of_host()) {
            directive.check(source)?;
            edits.push((node.span, self.directive(directive, node)?));
            return Ok(());
        }
        if let Some(directive) = node.directive() {
            directive.check_for_host(source)?;
            if directive.has_word("teams") {
                self.check_numbers(node);
            }
            if directive.has("proc_bind") {
                self.warn(node.span, "`proc_bind` has no effect: threads are not bound");
            }
        }
        let depth = self.around.len();
        node.children.iter().try_for_each(|child| self.edit(child, edits))?;
        self.around.truncate(depth);
        Ok(())
    }

    fn warn(&mut self, at: Span, text: &str) {
        self.remarks.warnings.push(self.unit.source.remark(at, "warning", text));
    }

    fn note(&mut self, at: Span, text: &str) {
        self.remarks.notes.push(self.unit.source.remark(at, "note", text));
    }

    fn directive(&mut self, directive: &'a Directive, node: &'a Node) -> Result<String> {
        let (source, statement) = (&self.unit.source, node.children.first());
        for own in node.all().filter(|own| own.directive().is_some_and(Directive::is_of_loop)) {
            if !matches!(own.children[0].unbraced().kind, Kind::For) {
                return Err(source.refuse(
                    own.span,
                    "a directive for a loop is not followed by `for`",
                    "write the loop as a `for`, with no other directive between",
                ));
            }
        }
        self.check_counters(node);
        let Some(statement) = statement else { return self.standalone(directive) };
        if directive.is_compute() {
            if let Some(jump) =
                stray_jump(statement).or(leaves(statement, true).then_some(statement))
            {
                return Err(source.refuse(
                    jump.span,
                    "a jump leads out of the region",
                    "set a flag, and test it after the region",
                ));
            }
            return self.region(directive, node);
        }
        match directive.name.as_str() {
            "data" | "target data" | "host_data" => self.data_construct(directive, statement),
            // Outside a region, the host runs these as one gang.
            _ => self.in_order(node),
        }
    }

    /// A program may take a `seq` loop for a plain one, and read its counter afterwards.
    fn check_counters(&mut self, construct: &Node) {
        for node in construct.all() {
            if let Some(directive) =
                node.directive().filter(|own| own.has("seq") && own.is_of_loop())
                && let Some(Node { kind: Kind::Assignment(_), children, .. }) =
                    node.children[0].unbraced().children.first()
                && let Some(id) = children[0].variable()
                && self.function.body.as_ref().is_some_and(|body| !is_dead_after(id, node, body))
            {
                let name = &self.unit[id].name;
                let text = format!(
                    "`{name}` is private to this loop, so later code does not see its last value"
                );
                self.warn(directive.span, &text);
            }
        }
    }

    fn standalone(&mut self, directive: &'a Directive) -> Result<String> {
        let condition = condition(directive);
        let number = directive.value("device_num");
        let action = match directive.name.as_str() {
            "routine" | "cache" | "declare target" => return Ok(String::new()),
            "declare" => return self.declare(directive),
            "wait" => format!("{}__bbprof_wait({});", awaited(directive), queue(directive)),
            "init" | "shutdown" | "set" => {
                let letter = if directive.name == "set" { "q" } else { &directive.name[..1] };
                let types =
                    directive.value("device_type").map_or(vec!["current"], |all| split(all, ','));
                let known = [
                    "current", "none", "default", "host", "not_host", "opencl", "nvidia", "radeon",
                ];
                let each = types.into_iter().map(|own| {
                    let name = own
                        .trim_start_matches("acc_device_")
                        .replace("multicore", "host")
                        .replace('*', "current");
                    let ty = known
                        .iter()
                        .position(|one| *one == name)
                        .map_or(format!("({own})"), |at| format!("{at} - 1"));
                    format!(
                        "__bbprof_control('{letter}', {ty}, {}, {});",
                        u8::from(number.is_some()),
                        number.unwrap_or("0")
                    )
                });
                let default = directive
                    .value("default_async")
                    .map(|own| format!("__bbprof_default_queue({});", with_queue_names(own)));
                each.chain(default).collect()
            }
            _ => return self.data_directive(directive),
        };
        Ok(format!("{{ if ({condition}) {{ {action} }} }}"))
    }

    /// Declares `__bbprof_here`.
    fn site(&self, directive: &Directive, kernels: Option<&[String]>) -> String {
        let place = self.unit.source.place(directive.span.start);
        let (list, name) = match kernels {
            Some(all) => (
                format!(
                    "static const char *const __bbprof_kernels[] = {{{}0}}; ",
                    String::from_iter(all.iter().map(|own| format!("{own}, ")))
                ),
                "__bbprof_kernels",
            ),
            None => (String::new(), "0"),
        };
        format!(
            "{list}static const struct __bbprof_site __bbprof_here = {{{}, {}, {}, {name}}}; ",
            literal(place.file),
            place.line,
            u8::from(directive.is_openacc())
        )
    }
}

/// The C that says whether `directive` is for the device.
fn condition(directive: &Directive) -> String {
    let is_for_target =
        |modifiers: &[String]| !modifiers.iter().any(|own| is_among(own, "parallel simd teams"));
    let tests = directive.clauses.iter().filter_map(|clause| match clause.name.as_str() {
        "if" if is_for_target(&clause.modifiers) => {
            clause.value().map(|own| format!("({own}) && "))
        }
        "self" if directive.is_compute() => {
            Some(format!("!({}) && ", clause.value().unwrap_or("1")))
        }
        _ => None,
    });
    String::from_iter(tests) + "1"
}

/// Programs use these without `openacc.h`.
fn with_queue_names(text: &str) -> String {
    let known = [("acc_async_noval", "-1"), ("acc_async_sync", "-2"), ("acc_async_default", "-3")];
    known
        .iter()
        .find(|(name, _)| first_name(text) == (name, ""))
        .map_or(text, |(_, value)| value)
        .into()
}

/// OpenMP's `nowait` allows a construct to finish later, and does not demand it.
fn queue(directive: &Directive) -> String {
    directive
        .find("async")
        .map_or("-2".into(), |clause| with_queue_names(clause.value().unwrap_or("-1")))
}

/// There is one queue, in order, so the operands of `wait` are only evaluated.
fn awaited(directive: &Directive) -> String {
    let clauses =
        directive.own.iter().chain(&directive.clauses).filter(|clause| clause.name == "wait");
    clauses
        .filter_map(|clause| clause.value())
        .flat_map(|all| split(all, ','))
        .map(|own| format!("(void)({}); ", with_queue_names(own)))
        .collect()
}

/// The call that starts `directive` on its device.
fn begin(directive: &Directive) -> String {
    let device = directive.value("device").filter(|_| !directive.is_openacc()).unwrap_or("-1");
    format!(
        "({{ {}__bbprof_begin(&__bbprof_here, {}, {device}, {}); }})",
        awaited(directive),
        condition(directive),
        queue(directive)
    )
}
