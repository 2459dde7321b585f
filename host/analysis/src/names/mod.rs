//! Names and other text that comes from users' modules.

mod outlined;
mod variants;

use cpp_demangle::{DemangleOptions, Symbol};

pub use outlined::{Outlined, title};
pub(crate) use variants::launched;
pub use variants::{KernelNames, Variant};

/// The name that a programmer wrote, with template arguments but without parameters.
pub fn demangle(symbol: &str) -> String {
    if let Some(outlined) = Outlined::parse(symbol) {
        return outlined.to_string();
    }
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    // glslang appends the types of the parameters.
    if let Some((name, types)) = symbol.split_once('(')
        && (types.is_empty() || types.ends_with(';'))
    {
        return name.into();
    }
    // Without its prefix, a kernel named `f` or `i` would pass for a mangled type.
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let options = DemangleOptions::new().no_params().no_return_type();
    let Some(name) = parsed.and_then(|name| name.demangle(&options).ok()) else {
        return symbol.into();
    };
    // SYCL names a kernel after a type.
    name.strip_prefix("typeinfo name for ").map(Into::into).unwrap_or(name)
}

/// A long name without its namespaces, which would fill a column before it said anything.
pub fn brief(name: &str) -> String {
    if name.len() <= 32 {
        return name.into();
    }
    let mut name = name.replace("(anonymous namespace)::", "");
    // Numba spells a kernel's options in such tags.
    while let Some(start) = name.find("[abi:")
        && let Some(length) = name[start..].find(']')
    {
        name.replace_range(start..=start + length, "");
    }
    let pieces = name.split_inclusive("::").map(|piece| match piece.strip_suffix("::") {
        Some(scope) if !scope.ends_with(['>', ')', '}']) => {
            scope.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
        }
        _ => piece,
    });
    pieces.collect()
}

/// At most `length` characters of `text`.
pub fn clipped(text: &str, length: usize) -> String {
    match text.chars().nth(length) {
        Some(_) => text.chars().take(length - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

/// The last part of a path of any system.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::{brief, demangle};

    #[test]
    fn only_long_names_lose_their_namespaces() {
        assert_eq!(brief("ns::reduce<float>"), "ns::reduce<float>");
        let long = "at::(anonymous namespace)::each<4, at::Hub<c10::Half>::Policy, int>";
        assert_eq!(brief("__main__::sq[abi:v1][abi:cw51cXTLSUwv]<Array>"), "sq<Array>");
        assert_eq!(brief(long), "each<4, Hub<Half>::Policy, int>");
    }

    #[test]
    fn mangled_names_are_read_and_others_kept() {
        assert_eq!(demangle("_Z5saxpyifPfS_"), "saxpy");
        assert_eq!(demangle("_ZN2ns6reduceIfLi256EEEvPT_"), "ns::reduce<float, 256>");
        assert_eq!(demangle("_ZN4demo3add17h0123456789abcdefE"), "demo::add");
        assert_eq!(demangle("_ZTSN2ns4scanIiEE"), "ns::scan<int>");
        assert_eq!(demangle("blend(vf4;i1;"), "blend");
        for plain in ["f", "pass (vertex)", "saxpy", "_Z", "_Z99x"] {
            assert_eq!(demangle(plain), plain);
        }
    }
}
