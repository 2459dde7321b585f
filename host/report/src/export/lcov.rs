//! Coverage, as the tracefile that `geninfo(1)` describes.

use bbprof_analysis::{FileCoverage, coverage};
use bbprof_counters::Profile;
use bbprof_text::escape::printable;

/// The coverage of lines, branches and functions, summed over all kernels. It includes code that
/// never ran, and leaves out code that may have run uncounted.
pub fn lcov(profile: &Profile) -> String {
    coverage(profile).iter().map(|(path, file)| record(path, file)).collect()
}

fn record(path: &str, file: &FileCoverage) -> String {
    let mut out = format!("TN:\nSF:{}\n", printable(path));
    // A comma would end the name.
    let name = |name: &str| printable(name).replace(',', "\\u{2c}");
    for (function, (line, _)) in &file.functions {
        out += &format!("FN:{line},{}\n", name(function));
    }
    for (function, (_, calls)) in &file.functions {
        out += &format!("FNDA:{calls},{}\n", name(function));
    }
    out += &summary("FN", file.functions.values().map(|(_, calls)| calls));
    let mut previous = (0, 0);
    for (&(line, ..), ways) in &file.branches {
        let block = if line == previous.0 { previous.1 + 1 } else { 0 };
        let is_reached = ways.iter().any(|&taken| taken > 0);
        for (way, taken) in ways.iter().enumerate() {
            let taken = if is_reached { taken.to_string() } else { "-".into() };
            out += &format!("BRDA:{line},{block},{way},{taken}\n");
        }
        previous = (line, block);
    }
    out += &summary("BR", file.branches.values().flatten());
    for (line, runs) in &file.lines {
        out += &format!("DA:{line},{runs}\n");
    }
    out + &summary("L", file.lines.values()) + "end_of_record\n"
}

/// How many were found, and how many of them were hit.
fn summary<'a>(kind: &str, counts: impl Iterator<Item = &'a u128> + Clone) -> String {
    let hit = counts.clone().filter(|&&count| count > 0).count();
    format!("{kind}F:{}\n{kind}H:{hit}\n", counts.count())
}
