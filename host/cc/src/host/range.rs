//! The range of a nest: the host's C that counts its iterations and launches its kernel.

use std::collections::BTreeSet;

use super::nests::Nest;
use super::region::Region;
use crate::analysis::{Loop, contiguity};
use crate::device::{Axis, Binding, Kernel, Number, Work};
use crate::directive::{VariableId, is_among};
use crate::error::Result;
use crate::source::Span;
use crate::syntax::{Kind, Node};

/// Clauses that do not change a range.
const HINTS: &str =
    "num_gangs num_teams schedule dist_schedule simdlen aligned nontemporal proc_bind";

impl<'a> Region<'_, '_, 'a> {
    /// Counts the iterations of one loop on the host. Those of an inner one are not counted if `outer` has none.
    fn axis(&mut self, at: usize, own: &Loop<'a>, tile: Option<&str>) -> Result<(String, Axis)> {
        let [first, step, limit, count] =
            ["first", "step", "limit", "count"].map(|part| format!("__bbprof_{part}_{at}"));
        let runs =
            at.checked_sub(1).map_or("1".into(), |outer| format!("__bbprof_count_{outer} > 0"));
        let (sign, ty) =
            (if own.subtracts { "-" } else { "" }, self.unit[own.variable].ty.declaration(""));
        let written_step = own.step.map_or(Ok("1".into()), |step| self.value(step, ""))?;
        let distance = match own.relation {
            "<" => format!("{limit} - {first} + {step} - 1"),
            ">" => format!("{limit} - {first} + {step} + 1"),
            "!=" => format!("{limit} - {first}"),
            _ => format!("{limit} - {first} + {step}"),
        };
        let text = format!(
            "__int128 {first} = 0; long {step} = 0, {count} = 0; if ({runs}) {{ {first} = ({ty}){}; {step} = {sign}(long){written_step}; __int128 {limit} = ({}){}; \
             if ({step} && {first} {} {limit}) {count} = ({distance}) / {step}; }} ",
            self.value(own.first, "")?,
            own.limit.ty.declaration(""),
            self.value(own.limit, "")?,
            own.relation
        );
        let number = |node: &Node| {
            if let Kind::Integer(value) = node.bare().kind { Some(value) } else { None }
        };
        let first = number(own.first).map_or(Number::Host(first), Number::Constant);
        let step = own.step.map_or(Some(1), number).map_or(Number::Host(step), |value| {
            Number::Constant(if own.subtracts { -value } else { value })
        });
        Ok((
            text,
            Axis {
                variable: Some(own.variable),
                first,
                step,
                count,
                tile: format!("({})", tile.unwrap_or("0")),
            },
        ))
    }

    pub(super) fn launch_nest(
        &mut self,
        nest: &Nest<'a>,
        at: Span,
        is_noted: bool,
    ) -> Result<String> {
        let (mut text, mut axes) = (self.unit.source.marker(at.start), Vec::new());
        for (place, (own, tile)) in nest.loops.iter().enumerate() {
            let (counting, axis) = self.axis(place, own, *tile)?;
            text += &counting;
            axes.push(axis);
        }
        let score = |&place: &usize| {
            contiguity(self.unit, nest.loops[0].0.node, nest.loops[place].0.variable)
        };
        let fastest = (0..axes.len()).max_by_key(score).unwrap_or(0);
        axes[fastest..].rotate_left(1);
        axes.reverse();
        let all = || nest.directives.iter().rev().chain(self.around.iter().rev());
        let sizes = ["vector vector_length num_threads thread_limit", "worker num_workers"]
            .map(|names| all().find_map(|own| names.split(' ').find_map(|name| own.value(name))));
        let group = sizes[0]
            .map_or("0".into(), |size| format!("(long)({size}) * ({})", sizes[1].unwrap_or("1")));
        if is_noted {
            let names = all().flat_map(|own| &own.clauses).map(|own| own.name.as_str());
            let unused = BTreeSet::from_iter(names.filter(|name| is_among(name, HINTS)));
            self.host.note(at, &self.describe(nest, &axes, &unused));
        }
        let kernel = Kernel {
            function: self.host.function,
            at,
            axes,
            work: Work::Statements(nest.work.clone()),
            bindings: nest.bindings.clone(),
            group,
        };
        Ok(format!("{{{text}{}}}", self.launch(&kernel)?))
    }

    fn describe(&self, nest: &Nest, axes: &[Axis], unused: &BTreeSet<&str>) -> String {
        let name = |id: VariableId| format!("`{}`", self.unit[id].name);
        let range = Vec::from_iter(axes.iter().filter_map(|axis| axis.variable).map(name));
        let fastest = if range.len() > 1 { ", the first fastest" } else { "" };
        let mut parts = vec![format!("a kernel runs over {}{fastest}", range.join(" by "))];
        parts.extend(nest.bindings.iter().filter_map(|(&id, binding)| match binding {
            Binding::Reduction(item, own, _) => {
                Some(format!("`{item}` is reduced by {} through local memory", own.operator))
            }
            Binding::Own(..) => Some(format!("each work-item has its own {}", name(id))),
            Binding::Shared => Some(format!("all share {}", name(id))),
            _ => None,
        }));
        parts.extend(nest.pairs.iter().map(|&[a, b]| {
            format!("less is parallel if {} and {} are one array", name(a), name(b))
        }));
        parts.extend(
            unused.iter().map(|clause| format!("`{clause}` gives way to the device's own choice")),
        );
        parts.join("; ")
    }
}
