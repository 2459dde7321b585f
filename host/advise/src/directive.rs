//! Reads a region's directive from its source, and writes the ones that choose at run time.

use std::path::Path;

use bbprof_counters::{MeasuredRegion, SourceLine, Standard, read_source};

use crate::verdict::Verdict;

/// The words that the name of a combined construct is made of.
const CONSTRUCTS: [&str; 8] =
    ["target", "teams", "distribute", "parallel", "for", "do", "loop", "simd"];
/// The clauses that only `target` takes, and those that only `teams` and `distribute` do.
const OF_TARGET: [&str; 11] = [
    "map",
    "device",
    "defaultmap",
    "is_device_ptr",
    "has_device_addr",
    "uses_allocators",
    "nowait",
    "depend",
    "in_reduction",
    "thread_limit",
    "device_type",
];
const OF_TEAMS: [&str; 2] = ["num_teams", "dist_schedule"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Language {
    C,
    Fortran,
}

impl Language {
    pub(crate) fn of(region: &MeasuredRegion) -> Self {
        let is_fortran = match &region.source {
            Some(source) => Path::new(&source.file).extension().is_some_and(|ending| {
                ending.as_encoded_bytes().first().is_some_and(|c| b"fF".contains(c))
            }),
            None => ["_MOD_", "MAIN__", "_$_omp_fn"].iter().any(|mark| region.name.contains(mark)),
        };
        if is_fortran { Self::Fortran } else { Self::C }
    }
}

/// The OpenMP or OpenACC directive at `source` on one line, from the word after `omp` or `acc`.
/// Nothing, if the file is not here or has something else there, such as a macro.
pub fn read_directive(source: &SourceLine) -> Option<String> {
    let text = read_source(Path::new(&source.file))?;
    let lines: Vec<&str> = text.lines().collect();
    let at = (source.line as usize).checked_sub(1).filter(|&at| at < lines.len())?;
    let joined = in_c(&lines, at).or_else(|| in_fortran(&lines, at))?;
    Some(joined.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// The run of lines around `at` of which each but the last is continued.
fn continued(
    count: usize,
    at: usize,
    goes_on: impl Fn(usize) -> bool,
) -> std::ops::RangeInclusive<usize> {
    let first = (0..at).rev().take_while(|&line| goes_on(line)).last().unwrap_or(at);
    first..=(at..count).find(|&line| !goes_on(line)).unwrap_or(count - 1)
}

fn in_c(lines: &[&str], at: usize) -> Option<String> {
    let all = &lines[continued(lines.len(), at, |line| lines[line].trim_end().ends_with('\\'))];
    let mut text: String = all.iter().map(|line| line.trim_end().trim_end_matches('\\')).collect();
    while let Some((before, comment)) = text.split_once("/*") {
        text = format!("{before} {}", comment.split_once("*/").map_or("", |(_, after)| after));
    }
    let text = text.split("//").next()?.trim_start().strip_prefix('#')?;
    let text = text.trim_start().strip_prefix("pragma")?.trim_start();
    text.strip_prefix("omp").or(text.strip_prefix("acc")).map(String::from)
}

fn in_fortran(lines: &[&str], at: usize) -> Option<String> {
    let body = |line: usize| {
        let (sentinel, rest) = lines.get(line)?.trim_start().split_at_checked(5)?;
        let sentinel = sentinel.to_ascii_lowercase();
        let is_directive = matches!(sentinel.strip_prefix(['!', 'c', '*']), Some("$omp" | "$acc"));
        is_directive.then(|| rest.split('!').next().unwrap_or(rest).trim_end())
    };
    // Free form marks the line that goes on, and fixed form the next one, in its sixth column.
    let is_marked = |line| body(line).is_some_and(|text| text.starts_with(|c| !" \t0".contains(c)));
    let goes_on = |line| body(line).is_some_and(|text| text.ends_with('&') || is_marked(line + 1));
    let piece = |line| {
        let text = body(line)?.trim_end_matches('&');
        let skip = if is_marked(line) { text.chars().next().map_or(0, char::len_utf8) } else { 0 };
        Some(format!(" {}", text[skip..].trim_start().trim_start_matches('&')))
    };
    continued(lines.len(), at, goes_on).map(piece).collect()
}

/// Words, each with what follows it in parentheses.
fn clauses(directive: &str) -> Vec<String> {
    let (mut all, mut depth, mut is_apart) = (Vec::<String>::new(), 0usize, true);
    for c in directive.chars() {
        if depth == 0 && (c == ' ' || c == ',') {
            is_apart = true;
            continue;
        }
        if is_apart && c != '(' {
            all.push(String::new());
        }
        all.last_mut().into_iter().for_each(|last| last.push(c));
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        is_apart = c == ')' && depth == 0;
    }
    all
}

fn name(clause: &str) -> String {
    clause.split('(').next().unwrap_or(clause).to_ascii_lowercase()
}

/// What does the same as the target directive `all`, on the host's own threads.
fn host_variant(all: &[String]) -> String {
    let has = |word| all.iter().any(|clause| name(clause) == word);
    let has_threads = has("parallel") || has("loop");
    let mut kept = Vec::new();
    for clause in all {
        let word = name(clause);
        let is_for_target = clause.to_ascii_lowercase().replace(' ', "").starts_with("if(target:");
        let is_of_teams = ["teams", "distribute"].contains(&&*word) || OF_TEAMS.contains(&&*word);
        // A plain `if` also applies to `parallel` and `simd`, and to nothing else that is left.
        let is_idle_if = word == "if" && !has("parallel") && !has("simd");
        if word == "loop" && !has("parallel") {
            kept.push("parallel");
        }
        let goes = word == "target" || OF_TARGET.contains(&&*word) || is_for_target || is_idle_if;
        kept.extend((!(goes || is_of_teams && has_threads)).then_some(clause.as_str()));
    }
    match kept.first() {
        None => "nothing".into(),
        Some(first) if CONSTRUCTS.contains(&&*name(first)) => kept.join(" "),
        // Only the privatising clauses of a bare `target` are left.
        Some(_) => format!("task if(0) default(shared) {}", kept.join(" ")),
    }
}

/// The sizes at which offloading wins, in terms of `variable`, if the verdict is that it depends.
pub(crate) fn condition(verdict: &Verdict, variable: &str, language: Language) -> Option<String> {
    let Verdict::Crosses { starts_on_device, sizes } = verdict else { return None };
    let compare = |(at, size): (usize, &u64)| {
        let kind = if language == Language::Fortran && *size > i32::MAX as u64 { "_8" } else { "" };
        format!(
            "{variable} {} {size}{kind}",
            if (at == 0) == *starts_on_device { "<" } else { ">=" }
        )
    };
    let joint = match (language, starts_on_device) {
        (Language::C, true) => " || ",
        (Language::C, false) => " && ",
        (Language::Fortran, true) => " .or. ",
        (Language::Fortran, false) => " .and. ",
    };
    Some(sizes.iter().enumerate().map(compare).collect::<Vec<_>>().join(joint))
}

/// What replaces the directive of an OpenMP region. Without the source, it is for the usual one.
pub(crate) fn metadirective(region: &MeasuredRegion, condition: &str) -> String {
    let language = Language::of(region);
    let usual = match language {
        Language::C => "target teams distribute parallel for",
        Language::Fortran => "target teams distribute parallel do",
    };
    let device = own_directive(region).unwrap_or(usual);
    let all = clauses(device);
    let arms = [
        format!("when(user={{condition({condition})}}: {device})"),
        format!("otherwise({})", host_variant(&all)),
    ];
    let is_loop =
        all.iter().any(|word| ["distribute", "do", "loop", "simd"].contains(&&*name(word)));
    match language {
        Language::C => format!("#pragma omp metadirective \\\n    {}", arms.join(" \\\n    ")),
        Language::Fortran if is_loop => {
            format!("!$omp metadirective &\n!$omp   {}", arms.join(" &\n!$omp   "))
        }
        Language::Fortran => format!(
            "!$omp begin metadirective &\n!$omp   {}\n! ... the block, and in place of its end directive:\n!$omp end metadirective",
            arms.join(" &\n!$omp   ").replace("if(0)", "if(.false.)")
        ),
    }
}

/// The region's own `target` directive, if that was read.
pub(crate) fn own_directive(region: &MeasuredRegion) -> Option<&str> {
    let is_target = |text: &&str| clauses(text).first().is_some_and(|word| name(word) == "target");
    region.directive.as_deref().filter(is_target)
}

/// Without its modifier, the clause would also make the host's side of an OpenMP region serial.
pub(crate) fn if_clause(standard: Standard, condition: &str) -> String {
    match standard {
        Standard::OpenMp => format!("if(target: {condition})"),
        Standard::OpenAcc => format!("if({condition})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_keeps_what_it_can_use() {
        for (device, host) in [
            (
                "target teams distribute parallel for simd map(to: a[:f(n, 2)]), collapse (2) num_teams(8) reduction(+: s)",
                "parallel for simd collapse(2) reduction(+: s)",
            ),
            ("TARGET PARALLEL DO IF(TARGET: big) NOWAIT", "PARALLEL DO"),
            ("target teams loop map(a)private(t)", "parallel loop private(t)"),
            ("target teams distribute num_teams(4) if(big)", "teams distribute num_teams(4)"),
            ("target map(a)", "nothing"),
            ("target firstprivate(a)", "task if(0) default(shared) firstprivate(a)"),
        ] {
            assert_eq!(host_variant(&clauses(device)), host);
        }
    }

    #[test]
    fn a_directive_is_read_from_any_of_its_lines() {
        let folder = tempfile::tempdir().unwrap();
        for text in [
            "x;\r\n  # pragma omp target /* all */ \\\r\n  map(a) // of it\r\ny;",
            "\u{feff}x\n  !$OMP target & ! all\n  !$omp & map(a)\n  !$omp simd\n",
            "x\nc$omp target\nc$omp+map(a)\nc$omp simd",
        ] {
            let file = folder.path().join("source").display().to_string();
            std::fs::write(&file, text).unwrap();
            let read = |line| read_directive(&SourceLine { file: file.clone(), line });
            assert_eq!([2, 3].map(read), [0; 2].map(|_| Some("target map(a)".into())), "{text}");
            assert_eq!([0, 1, 9].map(read), [None, None, None]);
        }
    }
}
