//! The functions of the C library that the device has.

use super::Device;
use crate::directive::is_among;
use crate::error::Result;
use crate::source::{Edit, Span};
use crate::syntax::{Class, Kind, Node};

/// Those that OpenCL has under the same name, by their number of arguments.
const MATH: [&str; 3] = [
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 exp10 expm1 fabs floor lgamma log log10 \
     log1p log2 logb rint round rsqrt sin sinh sqrt tan tanh tgamma trunc",
    "atan2 copysign fdim fmax fmin fmod hypot nextafter remainder",
    "fma",
];

/// The name in OpenCL, the type and the number of arguments.
fn math(name: &str) -> Option<(&str, &'static str, usize)> {
    let name = name.trim_start_matches("__builtin_");
    let find = |name| MATH.iter().position(|all| is_among(name, all)).map(|at| (name, at + 1));
    let double = find(name).map(|(name, count)| (name, "double", count));
    double.or_else(|| find(name.strip_suffix('f')?).map(|(name, count)| (name, "float", count)))
}

fn is_written(name: &str) -> bool {
    include_str!("../../runtime/device.h").contains(&format!("__bbprof_library_{name}("))
}

fn is_built_in(name: &str) -> bool {
    name.starts_with("__builtin_")
        && !["alloca", "va_", "trap", "abort", "printf", "malloc"]
            .iter()
            .any(|part| name.contains(part))
}

pub(super) fn aborts(name: &str) -> bool {
    is_among(name, "abort __builtin_abort __builtin_trap __assert_fail")
}

/// Whether all that `call` does is to give a value.
pub(crate) fn is_pure(call: &Node) -> bool {
    let takes_values = call.children[1..].iter().all(|argument| !argument.ty.is_pointer());
    takes_values
        && call
            .callee()
            .is_some_and(|name| math(name).is_some() || is_written(name) || is_built_in(name))
}

impl Device<'_> {
    /// What makes `call` one of the device's library, if that has the function.
    pub(super) fn library_call(&mut self, name: &str, call: &Node) -> Result<Option<Edit>> {
        let callee = call.children[0].span;
        if let Some((own, ty, count)) = math(name) {
            let (parameters, letters) = (vec![ty; count].join(", "), ty[..1].repeat(count));
            let declaration = format!(
                "__attribute__((const)) {ty} __bbprof_library_{name}({parameters}) __asm__(\"_Z{}{own}{letters}\");\n",
                own.len()
            );
            if !self.declarations.contains(&declaration) {
                self.declarations += &declaration;
            }
        } else if name == "printf" {
            return self.print(call).map(Some);
        } else if !is_written(name) {
            return Ok(is_built_in(name).then(|| (callee, name.into())));
        }
        Ok(Some((callee, format!("__bbprof_library_{name}"))))
    }

    /// OpenCL's `printf` takes its format in constant memory, which plain C cannot name.
    fn print(&mut self, call: &Node) -> Result<Edit> {
        let refusal = || {
            self.unit.source.refuse(
                call.span,
                "on the device, `printf` takes a literal format and numbers",
                "print strings and pointers on the host",
            )
        };
        let [_, format, values @ ..] = &call.children[..] else { return Err(refusal()) };
        let types = values.iter().map(|value| match value.ty.class() {
            Some(Class::Float { .. }) => Some("double"),
            Some(Class::Integer { bytes, .. }) => Some(if bytes == 8 { "long" } else { "int" }),
            _ => None,
        });
        let types = types
            .collect::<Option<Vec<_>>>()
            .filter(|_| matches!(format.bare().kind, Kind::Object))
            .ok_or_else(refusal)?;
        let name = format!("__bbprof_print_{}_{}", self.key, self.manifest.helpers.len());
        let parameters =
            Vec::from_iter(types.iter().enumerate().map(|(at, ty)| format!("{ty} a{at}")));
        let header = format!(
            "int {name}({})",
            if types.is_empty() { "void".into() } else { parameters.join(", ") }
        );
        let arguments = String::from_iter((0..types.len()).map(|at| format!(", a{at}")));
        let text = with_opencl_sizes(self.unit.text(format));
        self.manifest.helpers += &format!(
            "__attribute__((always_inline)) {header} {{ return printf({text}{arguments}); }}\n"
        );
        self.declarations += &format!("{header};\n");
        let end = values.first().map_or(format.span.end, |first| first.span.start);
        Ok((Span { start: call.span.start, end }, name + "("))
    }
}

/// OpenCL knows only `l` for 64 bits, and that only for integers.
fn with_opencl_sizes(format: &str) -> String {
    let (mut text, mut is_open, mut is_long) = (String::new(), false, false);
    for c in format.chars() {
        if is_open && "lzjt".contains(c) {
            is_long = true;
            continue;
        }
        text.extend((std::mem::take(&mut is_long) && "diuxXo".contains(c)).then_some('l'));
        text.push(c);
        is_open = if c == '%' { !is_open } else { is_open && !c.is_ascii_alphabetic() };
    }
    text
}
