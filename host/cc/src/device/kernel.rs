//! One kernel: its function for the device, and the host's launch of it.

use std::collections::BTreeMap;

use super::code::Code;
use super::reduction::{Reduction, Totals, gather};
use super::{Device, Entry};
use crate::analysis::Uses;
use crate::directive::{Item, VariableId};
use crate::error::Result;
use crate::source::Span;
use crate::syntax::{Class, Function, Kind, Node, Type};

/// What a variable from outside is in a kernel.
#[derive(Clone, Debug)]
pub(crate) enum Binding {
    /// Each work-item has a copy of the host's scalar.
    Value,
    /// All share the host's scalar, which gets their changes.
    Shared,
    /// All share what the device has.
    Reference,
    /// Each has its own, perhaps a copy of what is at this address of the host's C.
    Own(Item, Option<String>),
    /// With the host's C for the address of its variable, if that is on the device.
    Reduction(Item, Reduction, Option<String>),
}

/// The host's name for the device's address of a variable.
pub(crate) fn device_address(id: VariableId) -> String {
    format!("__bbprof_at{}", id.0)
}

/// An integer that a kernel has in its code, or gets from the host's C.
#[derive(Clone)]
pub(crate) enum Number {
    Constant(i64),
    Host(String),
}

/// One loop of a range. Its count and its tile are the host's C.
#[derive(Clone)]
pub(crate) struct Axis {
    pub(crate) variable: Option<VariableId>,
    pub(crate) first: Number,
    pub(crate) step: Number,
    pub(crate) count: String,
    /// The user's wish for a group's size along it, or 0.
    pub(crate) tile: String,
}

pub(crate) enum Work<'a> {
    Statements(Vec<&'a Node>),
    /// Evaluates an expression into the host's `__bbprof_result`, with this in front of it.
    Evaluate(&'a Node, &'static str),
    /// Gives a variable of the region its first value.
    Initialise(VariableId, &'a Node),
}

pub(crate) struct Kernel<'a> {
    pub(crate) function: &'a Function,
    /// Its directive or its first statement.
    pub(crate) at: Span,
    /// The fastest first. Without any, it has one work-item.
    pub(crate) axes: Vec<Axis>,
    pub(crate) work: Work<'a>,
    pub(crate) bindings: BTreeMap<VariableId, Binding>,
    /// The user's wish for a group's size, or 0.
    pub(crate) group: String,
}

impl<'a> Work<'a> {
    pub(crate) fn nodes(&self) -> Vec<&'a Node> {
        match self {
            Self::Statements(all) => all.clone(),
            &(Self::Evaluate(node, _) | Self::Initialise(_, node)) => vec![node],
        }
    }
}

impl<'a> Device<'a> {
    /// Gives the host's launch, and the host's symbol for the kernel's name.
    pub(crate) fn add_kernel(&mut self, kernel: &Kernel<'a>) -> Result<(String, String)> {
        let (unit, nodes) = (self.unit, kernel.work.nodes());
        let symbol = format!("__bbprof_kernel_{}_{}", self.key, self.manifest.kernels.len());
        let (uses, line) = (Uses::of(nodes.iter().copied()), unit.source.marker(kernel.at.start));
        // A type that has an address space cannot be that of a variable.
        let names_spaces = !nodes.iter().any(|node| {
            unit.text(node).contains("typeof") || unit.text(node).contains("__auto_type")
        });
        let mut code = Code::new(self);
        code.is_alone = kernel.axes.is_empty();
        let (mut before, mut after) = (String::new(), String::new());
        for (&id, binding) in &kernel.bindings {
            let is_in_global = names_spaces
                && !uses.changes(id)
                && unit[id].ty.layers().skip(1).all(|ty| !ty.is_pointer());
            let is_fixed = matches!(binding, Binding::Value) && uses.is_invariant(id);
            code.fixed.extend((is_fixed && unit[id].ty.is_integer()).then_some(id));
            let (first, last) = code.bind(id, binding, is_in_global, kernel.at)?;
            before.extend([line.as_str(), &first]);
            after += &last;
        }
        let indices = code.indices(&kernel.axes);
        let body = code.work(&kernel.work)?;
        if code.calls_routines {
            before +=
                &format!("void *const *__bbprof_table = {};", code.parameters.address("globals"));
        }
        let is_indirect = code.calls_routines
            || uses.accesses.iter().any(|access| access.is_indirect || access.node.ty.is_pointer());
        let may_abort = code.failure.is_some();
        let (range, mut parameters) = (code.range(&kernel.axes), code.parameters);
        if !code.totals.is_empty() {
            after += &gather(&code.totals);
            before += &format!(
                "__attribute__((opencl_local)) void *__bbprof_local = {};",
                parameters.add('l')
            );
        }
        let (types, closing) =
            self.local_types(kernel.function, nodes.first().map_or(kernel.at, |first| first.span));
        self.definitions += &format!(
            "{line}__attribute__((always_inline)) void {symbol}({}) {{{types}{before}{line}{range} {{ {indices} do {{{body}{line}}} while (0); }} {after}{closing}}}\n",
            parameters.declarations()
        );
        let place = unit.source.place(kernel.at.start);
        let name = format!("{}_{}", kernel.function.name, place.line);
        self.manifest.kernels.push(Entry {
            symbol: symbol.clone(),
            name,
            place,
            signature: parameters.signature,
        });

        let of_axes = |part: fn(&Axis) -> &str, otherwise: &str| {
            let each = [0..1, 1..2, 2..usize::MAX].map(|own| {
                Vec::from_iter(kernel.axes.iter().take(own.end).skip(own.start).map(part))
            });
            each.map(|all| if all.is_empty() { otherwise.into() } else { all.join(" * ") })
                .join(", ")
        };
        let launch = format!(
            "{{ static struct __bbprof_kernel __bbprof_own = {{&__bbprof_image, {symbol}_name, {}, {}, {}, {}}}; \
             __bbprof_launch(&__bbprof_own, (long[]){{{}, {}, {}}}, (struct __bbprof_argument[]){{{}{{0}}}}, {}); }}",
            kernel.axes.len().min(3),
            u8::from(parameters.is_strided),
            u8::from(kernel.axes.iter().any(|axis| axis.variable.is_none())),
            u8::from(is_indirect),
            of_axes(|axis| &axis.count, "1"),
            of_axes(|axis| &axis.tile, "0"),
            kernel.group,
            String::from_iter(parameters.arguments.iter().map(|own| format!("{own}, "))),
            parameters.arguments.len(),
        );
        let launch = match may_abort {
            true => format!(
                "{{ long __bbprof_failure = 0; {launch} if (__bbprof_failure) __bbprof_abort(__bbprof_failure); }}"
            ),
            false => launch,
        };
        Ok((line + &launch, symbol + "_name"))
    }

    /// The types that `function` has declared for the code at `at`, each in a scope, and the ends of those.
    fn local_types(&self, function: &Function, at: Span) -> (String, String) {
        let blocks = function
            .body
            .iter()
            .flat_map(Node::all)
            .filter(|node| matches!(node.kind, Kind::Block) && node.span.holds(at));
        let earlier = blocks
            .flat_map(|block| &block.children)
            .filter(|node| matches!(node.kind, Kind::Declarations) && node.span.end <= at.start);
        let all = Vec::from_iter(
            earlier.filter_map(|node| self.unit.types_of(node)).map(|text| format!("{{ {text}\n")),
        );
        (all.concat(), "}".repeat(all.len()))
    }
}

impl Code<'_, '_> {
    /// What comes before the work for one variable, and what comes after it.
    fn bind(
        &mut self,
        id: VariableId,
        binding: &Binding,
        is_in_global: bool,
        at: Span,
    ) -> Result<(String, String)> {
        let (own, name) = (&self.unit[id], &self.unit[id].name);
        let space = if is_in_global && !own.ty.layers().any(|ty| matches!(ty, Type::Function(_))) {
            "__attribute__((opencl_global)) "
        } else {
            ""
        };
        let before = match binding {
            Binding::Value => {
                self.private.insert(id);
                let (space, value) = match own.ty.is_pointer() {
                    true => (space, self.parameters.address(&format!("address, {name}"))),
                    false => ("", self.parameters.value(own)),
                };
                format!("{space}{} = {value};", self.declare(id, name))
            }
            Binding::Shared => {
                let place = self.parameters.address(&format!("shared, &{name}, sizeof {name}"));
                if self.is_alone {
                    let copy = format!(
                        "{}; __builtin_memcpy(&{name}, {place}, sizeof {name});",
                        self.declare(id, name)
                    );
                    return Ok((
                        copy,
                        format!("__builtin_memcpy({place}, &{name}, sizeof {name});"),
                    ));
                }
                self.refer(id, &place)
            }
            Binding::Reference => {
                let place = self.parameters.address(&format!("address, {}", device_address(id)));
                format!(
                    "{}{}",
                    if own.ty.is_pointer() { "" } else { space },
                    self.refer(id, &place)
                )
            }
            Binding::Own(item, from) => {
                let from =
                    from.as_ref().map(|host| self.parameters.address(&format!("address, {host}")));
                self.own_copy(item, from.as_deref(), at)?
            }
            Binding::Reduction(item, reduction, on_device) => {
                let (declaration, [start, _, size]) =
                    match item.sections.is_empty() && !own.ty.is_aggregate() {
                        true => (
                            self.own_copy(item, None, at)?,
                            [format!("&{name}"), String::new(), format!("sizeof {name}")],
                        ),
                        false => self.scratch(item, at)?,
                    };
                let [offset, bytes] = item.bytes();
                let target = on_device.as_ref().map_or(format!("host_reduction, &{name}"), |own| {
                    format!("device_reduction, (char *){own} + {offset}")
                });
                let partials =
                    self.parameters.address(&format!("{target}, {bytes}, {}", reduction.fields()));
                self.parameters.is_strided = true;
                let own = Totals { reduction: reduction.clone(), start, bytes: size, partials };
                let text = declaration + &own.clear();
                self.totals.push(own);
                text
            }
        };
        Ok((before, String::new()))
    }

    /// Declares the variables of the loops. Those from the third on share the last dimension.
    fn indices(&mut self, axes: &[Axis]) -> String {
        let mut text = String::new();
        for (at, axis) in axes.iter().enumerate() {
            let mut index = format!("__bbprof_index{}", at.min(2));
            if at >= 2 {
                let mut count = |axis: &Axis| self.parameters.word(&axis.count);
                index.extend(axes[2..at].iter().map(|faster| format!(" / {}", count(faster))));
                index.extend((at + 1 < axes.len()).then(|| format!(" % {}", count(axis))));
            }
            let [first, step] = [&axis.first, &axis.step].map(|number| match number {
                Number::Constant(value) => value.to_string(),
                Number::Host(text) => self.parameters.word(text),
            });
            let value = format!("{first} + {index} * {step}");
            if let Some(id) = axis.variable {
                let wraps =
                    self.unit[id].ty.class() == Some(Class::Integer { bytes: 8, is_signed: false });
                let value = format!("{}{value}", if wraps { "0ul + " } else { "" });
                self.private.insert(id);
                text += &format!("{} = {value}; ", self.declare(id, &self.unit[id].name));
            }
        }
        text
    }

    /// Whether they are at most 2³¹, since an `int` counts up from 0 or more.
    fn has_few_trips(&self, axis: &Axis) -> bool {
        let class = axis.variable.and_then(|id| self.unit[id].ty.class());
        class == Some(Class::Integer { bytes: 4, is_signed: true })
            && [&axis.first, &axis.step]
                .iter()
                .all(|own| matches!(own, Number::Constant(0..=0x7fff_ffff)))
    }

    /// The headers that give a work-item its iterations. Their parameters come after all arguments.
    fn range(&mut self, axes: &[Axis]) -> String {
        let Some(fastest) = axes.first() else {
            // This always holds. PoCL puts barriers into loops that all work-items run alike, and in a
            // group of one it then runs the code ahead of a conditional one twice.
            return "if (!__bbprof_global_id(0)) ".into();
        };
        // A CPU's vectors hold twice as many comparisons of words.
        let is_narrow = self.has_few_trips(fastest);
        let headers = (0..axes.len().min(3)).map(|axis| {
            let (index, count, id) = (format!("__bbprof_index{axis}"), self.parameters.add('w'), format!("(long)__bbprof_global_id({axis})"));
            if !self.parameters.is_strided {
                let cast = if axis == 0 && is_narrow { "(unsigned)" } else { "" };
                return (format!("long {index} = {id}; "), format!("if ({cast}{index} < {cast}{count}) "));
            }
            let (chunk, end, step) = (self.parameters.add('w'), format!("__bbprof_end{axis}"), format!("__bbprof_step{axis}"));
            let limits = format!(
                "long {end} = {chunk} > 1 && ({id} + 1) * {chunk} < {count} ? ({id} + 1) * {chunk} : {count}, \
                 {step} = {chunk} > 1 ? 1 : __bbprof_global_size({axis}); "
            );
            (limits, format!("for (long {index} = {id} * {chunk}; {index} < {end}; {index} += {step}) "))
        });
        let (declarations, headers): (String, Vec<String>) = headers.unzip();
        declarations + &String::from_iter(headers.into_iter().rev())
    }

    fn work(&mut self, work: &Work) -> Result<String> {
        Ok(match *work {
            Work::Statements(ref all) => {
                all.iter().map(|node| self.text(node)).collect::<Result<_>>()?
            }
            Work::Evaluate(node, front) => {
                let result = self.parameters.address("shared, &__bbprof_result, 8");
                format!(
                    "*(long *){result} = ({front}({}){});",
                    self.text(node)?,
                    if front == "(void)" { ", 0" } else { "" }
                )
            }
            Work::Initialise(id, value) => {
                let (star, name) =
                    (if self.references.contains(&id) { "" } else { "&" }, &self.unit[id].name);
                let first = self.declare(id, "__bbprof_first");
                format!(
                    "{first} = {}; __builtin_memcpy({star}{name}, &__bbprof_first, sizeof __bbprof_first);",
                    self.text(value)?
                )
            }
        })
    }
}
