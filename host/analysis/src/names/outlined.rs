//! The names that GCC gives to the code of a region, read back.

use bbprof_counters::SourceLine;

use super::{demangle, file_name};

/// A function that GCC has cut out of another, such as `__chip_MOD_step$_omp_fn$0`.
pub struct Outlined {
    /// The function that it was cut from, as the source spells it.
    pub function: String,
    /// Tells apart the pieces of one function.
    number: String,
}

impl Outlined {
    pub(crate) fn is(symbol: &str) -> bool {
        symbol.contains("$_omp_fn$")
    }

    /// Nothing, if GCC did not make `symbol`.
    pub fn parse(symbol: &str) -> Option<Self> {
        let (outer, rest) = symbol.split_once("$_omp_fn$")?;
        // A nested procedure has a number of its own.
        let outer = outer.split('$').next()?;
        let module = outer.strip_prefix("__").and_then(|name| name.split_once("_MOD_"));
        let function = match module {
            Some((module, procedure)) => format!("{module}::{procedure}"),
            None if outer == "MAIN__" => "main program".into(),
            None => demangle(outer),
        };
        let number = rest.replace("$impl", " body").replace("$lto_priv", "").replace('$', ".");
        Some(Self { function, number })
    }
}

impl std::fmt::Display for Outlined {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} #{}", self.function, self.number)
    }
}

/// `step (thermal.c:8)`, or without line information `step #0`.
pub fn title(symbol: &str, source: Option<&SourceLine>) -> String {
    let Some(SourceLine { file, line }) = source else { return demangle(symbol) };
    // `bbprof cc` puts a line after the function's name.
    let function = match (Outlined::parse(symbol), symbol.rsplit_once('_')) {
        (Some(name), _) => name.function,
        (_, Some((function, rest))) if rest.starts_with(char::is_numeric) => function.into(),
        _ => demangle(symbol),
    };
    format!("{function} ({}:{line})", file_name(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_is_named_for_the_function_around_it() {
        for (symbol, name) in [
            ("main$_omp_fn$0", "main #0"),
            ("main$_omp_fn$12$impl", "main #12 body"),
            ("step$_omp_fn$0$lto_priv$1", "step #0.1"),
            ("__chip_MOD_step$_omp_fn$3", "chip::step #3"),
            ("MAIN__$_omp_fn$0", "main program #0"),
            ("inner$0$_omp_fn$1", "inner #1"),
            ("_ZN2ns5solveEi$_omp_fn$0", "ns::solve #0"),
        ] {
            assert_eq!(title(symbol, None), name);
        }
        let source = SourceLine { file: "src/heat.c".into(), line: 8 };
        assert_eq!(title("step$_omp_fn$0", Some(&source)), "step (heat.c:8)");
        assert_eq!(title("step_2_9+1", Some(&source)), "step_2 (heat.c:8)");
    }
}
