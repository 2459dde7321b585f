//! Reductions. Each work-item has its own total, a group's go through local memory, and the runtime ends them.

use crate::directive::is_among;
use crate::syntax::{Class, Type};

/// An operator for one type of element.
#[derive(Clone, Debug)]
pub(crate) struct Reduction {
    pub(crate) operator: String,
    class: Class,
    ty: String,
}

impl Reduction {
    /// Unless C has no such operator for the type.
    pub(crate) fn new(operator: &str, element: &Type) -> Option<Self> {
        let class = element.class()?;
        let lacking = match class {
            Class::Bool | Class::Integer { .. } => "",
            Class::Float { .. } => "& | ^",
            Class::Complex { .. } => "& | ^ min max",
            _ => return None,
        };
        (!is_among(operator, lacking)).then(|| Self {
            operator: operator.replace('-', "+"),
            class,
            ty: element.declaration(""),
        })
    }

    pub(crate) fn identity(&self) -> String {
        let value = match (self.operator.as_str(), self.class) {
            ("*" | "&&", _) => "1".into(),
            ("min", Class::Float { .. }) => "__builtin_inff()".into(),
            ("max", Class::Float { .. }) => "-__builtin_inff()".into(),
            ("min", Class::Integer { bytes, is_signed: true }) => {
                format!("~0ul >> {}", 65 - 8 * bytes)
            }
            ("max", Class::Integer { bytes, is_signed: true }) => {
                format!("1ul << {}", 8 * bytes - 1)
            }
            ("min" | "&", _) => "~0ul".into(),
            _ => "0".to_owned(),
        };
        format!("({})({value})", self.ty)
    }

    pub(crate) fn combined(&self, a: &str, b: &str) -> String {
        match self.operator.as_str() {
            "min" => format!("({b} < {a} ? {b} : {a})"),
            "max" => format!("({b} > {a} ? {b} : {a})"),
            operator => format!("({a} {operator} {b})"),
        }
    }

    /// The last three fields of the runtime's argument.
    pub(super) fn fields(&self) -> String {
        let letters = [("min", "<"), ("max", ">"), ("&&", "a"), ("||", "o")];
        let operation = letters
            .iter()
            .find(|(own, _)| *own == self.operator)
            .map_or(&*self.operator, |(_, letter)| letter);
        let letter = match self.class {
            Class::Integer { is_signed: true, .. } => 'i',
            Class::Integer { .. } => 'u',
            Class::Float { .. } => 'f',
            Class::Complex { .. } => 'c',
            _ => 'b',
        };
        format!("'{operation}', '{letter}', sizeof({})", self.ty)
    }
}

/// One work-item's totals for a variable. Its parts are the device's C.
pub(super) struct Totals {
    pub(super) reduction: Reduction,
    pub(super) start: String,
    pub(super) bytes: String,
    /// Where each group leaves its own.
    pub(super) partials: String,
}

impl Totals {
    fn count(&self) -> String {
        format!("(long)({} / sizeof({}))", self.bytes, self.reduction.ty)
    }

    fn element(&self) -> String {
        format!("(({} *){})[{} > 1 ? __bbprof_at : 0]", self.reduction.ty, self.start, self.count())
    }

    pub(super) fn clear(&self) -> String {
        format!(
            "for (long __bbprof_at = 0; __bbprof_at < {}; __bbprof_at++) {} = {};",
            self.count(),
            self.element(),
            self.reduction.identity()
        )
    }
}

/// Leaves the totals of this group among the partials. All elements pass through one loop with barriers,
/// since the time that PoCL takes to compile doubles with each.
pub(super) fn gather(all: &[Totals]) -> String {
    let of_each = |statement: &dyn Fn(&Totals, &str) -> String| {
        let mut text = String::from("long __bbprof_at = __bbprof_next; ");
        for own in all {
            let local =
                format!("((__attribute__((opencl_local)) {} *)__bbprof_local)", own.reduction.ty);
            text += &format!(
                "if (__bbprof_at >= 0 && __bbprof_at < {count}) {}; __bbprof_at -= {count}; ",
                statement(own, &local),
                count = own.count()
            );
        }
        text
    };
    let put = of_each(&|own, local| format!("{local}[__bbprof_lane()] = {}", own.element()));
    let combine = of_each(&|own, local| {
        let [a, b] = ["", " + __bbprof_half"].map(|more| format!("{local}[__bbprof_lane(){more}]"));
        format!("{a} = {}", own.reduction.combined(&a, &b))
    });
    let take = of_each(&|own, local| {
        let (ty, partials, count) = (&own.reduction.ty, &own.partials, own.count());
        format!(
            "((__attribute__((opencl_global)) {ty} *){partials})[__bbprof_group() * {count} + __bbprof_at] = {local}[0]"
        )
    });
    format!(
        "for (long __bbprof_next = 0; __bbprof_next < {}; __bbprof_next++) {{ {put}__bbprof_barrier(1); \
         for (unsigned __bbprof_half = __bbprof_lanes() / 2; __bbprof_half; __bbprof_half /= 2) {{ \
             if (__bbprof_lane() < __bbprof_half) {{ {combine}}} __bbprof_barrier(1); \
         }} \
         if (!__bbprof_lane()) {{ {take}}} __bbprof_barrier(1); }}",
        Vec::from_iter(all.iter().map(Totals::count)).join(" + ")
    )
}
