//! Rewrites the text wherever there is a choice of directives, so that a new tree of it has none.

use crate::directive::{Directive, is_among};
use crate::error::Result;
use crate::source::{Edit, Source, Standard};
use crate::syntax::{Kind, Node, Unit};
use crate::words::{bracketed, first_name, split};

/// The text with one layer of choices made, unless there are none. `standard` is the one to keep where a
/// statement has directives of both. Without it, `warn` is told which is kept.
pub(crate) fn without_choices(
    unit: &Unit,
    standard: Option<Standard>,
    warn: &mut dyn FnMut(String),
) -> Result<Option<String>> {
    let (source, mut edits) = (&unit.source, Vec::new());
    let stacked = unit
        .bodies()
        .flat_map(|(_, body)| body.all())
        .filter_map(|node| Some([node.directive()?, node.children.first()?.directive()?]));
    let is_for_loops =
        |own: &Directive| own.is_compute() || own.is_of_loop() || own.name == "metadirective";
    if let Some(pair) = stacked
        .into_iter()
        .find(|[a, b]| a.standard != b.standard && is_for_loops(a) && is_for_loops(b))
    {
        let has_target = source.pragmas.iter().any(|own| {
            own.standard == Standard::OpenMp
                && crate::words::names(&own.text).any(|word| word == "target")
        });
        let kept =
            standard.unwrap_or(if has_target { Standard::OpenMp } else { Standard::OpenAcc });
        if standard.is_none() {
            let name = if has_target { "OpenMP" } else { "OpenACC" };
            warn(source.remark(pair[0].span, "warning", &format!("this statement has directives of both kinds, so the file is taken as {name}; choose with -fopenacc or -fopenmp")));
        }
        edits.extend(
            source
                .pragmas
                .iter()
                .filter(|own| own.standard != kept)
                .map(|own| (own.span, String::new())),
        );
    } else {
        unit.bodies().try_for_each(|(_, body)| expand(unit, body, &mut Vec::new(), &mut edits))?;
    }
    Ok((!edits.is_empty()).then(|| source.edited(source.all(), edits)))
}

fn expand<'a>(
    unit: &Unit,
    node: &'a Node,
    around: &mut Vec<&'a str>,
    edits: &mut Vec<Edit>,
) -> Result<()> {
    let (source, depth) = (&unit.source, around.len());
    let Some(directive) = node.directive().filter(|own| own.name == "metadirective") else {
        around.extend(
            node.directive()
                .filter(|own| !own.has_word("data"))
                .iter()
                .flat_map(|own| own.name.split(' ')),
        );
        node.children.iter().try_for_each(|child| expand(unit, child, around, edits))?;
        around.truncate(depth);
        return Ok(());
    };
    let refuse = |what: String, help: &str| source.refuse(node.span, what, help);
    if let Some(clause) =
        directive.clauses.iter().find(|clause| !is_among(&clause.name, "when otherwise default"))
    {
        return Err(refuse(
            format!("`metadirective` has no clause `{}`", clause.name),
            "it takes `when` and `otherwise`",
        ));
    }
    let mut variants = Vec::new();
    for (selector, text) in directive.variants() {
        let own = Directive::of_openmp(text);
        if !is_among(&own.name, " nothing") && own.is_construct() != directive.is_construct() {
            return Err(refuse(
                "only some of these directives take a statement".into(),
                "give the others a metadirective of their own",
            ));
        }
        let found =
            selector.map_or(Ok(Some(Match::default())), |selector| Match::of(selector, around));
        let found = found.map_err(|what| {
            refuse(
                format!("the selector `{what}` is not supported"),
                "there are construct, device, target_device, implementation and user",
            )
        })?;
        variants.extend(found.map(|found| (selector.is_some(), found, text)));
    }
    variants.sort_by_key(|(is_when, found, _)| {
        std::cmp::Reverse((*is_when, found.score, found.traits))
    });
    let count = variants
        .iter()
        .position(|(_, found, _)| found.conditions.is_empty())
        .map_or(usize::MAX, |at| at + 1);
    let is_static = |own: &Node| matches!(own.kind, Kind::Declaration(id) if unit[id].is_static && !unit[id].ty.is_const());
    if count > 1 && node.all().any(is_static) {
        return Err(refuse(
            "a statement that is chosen at run time declares a static variable".into(),
            "declare that before the metadirective",
        ));
    }
    let mut text = String::new();
    for (_, found, variant) in variants.iter().take(count) {
        text.extend(
            (!found.conditions.is_empty())
                .then(|| format!("if ({}) ", found.conditions.join(" && "))),
        );
        text += &arm(source, node, variant, count > 1);
        text += if found.conditions.is_empty() { "" } else { " else " };
    }
    edits.push((
        node.span,
        if count == usize::MAX { text + &arm(source, node, "", true) } else { text },
    ));
    Ok(())
}

/// The statement of the metadirective `node`, under one `variant`.
fn arm(source: &Source, node: &Node, variant: &str, has_braces: bool) -> String {
    let pragma = if is_among(variant, " nothing") {
        String::new()
    } else {
        format!("#pragma omp {variant}")
    };
    let statement = node
        .children
        .first()
        .map_or(String::new(), |own| source.marker(own.span.start) + source.text(own.span));
    let (line, labels) = (source.marker(node.span.start), node.local_labels());
    if has_braces {
        format!("{{ {labels}{line}{pragma}\n{statement}{line}}}")
    } else {
        format!("{line}{pragma}\n{statement}")
    }
}

/// A selector that holds as far as can be known when compiling.
#[derive(Default)]
struct Match {
    score: u64,
    traits: usize,
    /// What is left for run time.
    conditions: Vec<String>,
}

impl Match {
    /// `around` has the constructs that the metadirective is in. An error is the part that is not known.
    fn of(selector: &str, around: &[&str]) -> std::result::Result<Option<Self>, String> {
        let around = &around[around.iter().rposition(|&own| own == "target").unwrap_or(0)..];
        let (mut found, mut holds, is_on_device) =
            (Self::default(), true, around.first() == Some(&"target"));
        for part in split(selector, ',') {
            let (set, rest) = first_name(part);
            let (traits, _) =
                bracketed(rest.trim_start_matches('=').trim_start(), '{').ok_or(part)?;
            let mut next = 0;
            for own in split(traits, ',') {
                let (name, rest) = first_name(own);
                let parts = split(bracketed(rest, '(').map_or("", |(inside, _)| inside), ':');
                let score = parts[0]
                    .strip_prefix("score")
                    .filter(|_| parts.len() > 1)
                    .map(|own| own.trim_matches(['(', ')', ' ']).parse::<u64>());
                let value = parts[parts.len() - 1];
                let all_among = |known| {
                    split(value, ',').iter().all(|one| is_among(one.trim_matches('"'), known))
                };
                let on_device = match name {
                    "kind" => "any nohost gpu",
                    _ => "spirv spirv64 spir64",
                };
                let weight = |level: usize| 1u64 << (around.len() + level).min(40);
                let (is_true, weight) = match (set, name) {
                    ("construct", _) => {
                        let place = around
                            .iter()
                            .skip(next)
                            .position(|&own| own == name)
                            .map(|at| next + at);
                        next = place.map_or(next, |at| at + 1);
                        (place.is_some(), 1 << place.unwrap_or(0).min(40))
                    }
                    ("device", "kind") if !is_on_device => (all_among("any host cpu"), weight(0)),
                    ("device", "arch" | "isa") if !is_on_device => {
                        (all_among(std::env::consts::ARCH), weight(1))
                    }
                    ("device", "kind" | "arch" | "isa") => {
                        (all_among(on_device), weight(usize::from(name != "kind")))
                    }
                    ("target_device", "kind" | "arch" | "isa") => {
                        let is_host = all_among("host cpu");
                        found.conditions.extend((value != "any").then(|| {
                            format!(
                                "{}({{ int omp_get_num_devices(void); omp_get_num_devices(); }})",
                                if is_host { "!" } else { "" }
                            )
                        }));
                        (is_host || all_among(on_device), weight(0))
                    }
                    ("implementation", "vendor") => (all_among("bbprof unknown"), 0),
                    ("user", "condition") => {
                        let constant = value.trim_matches(['(', ')', ' ']).parse::<i64>();
                        found.conditions.extend(constant.is_err().then(|| format!("({value})")));
                        (constant != Ok(0), 0)
                    }
                    _ => return Err(own.into()),
                };
                holds &= is_true;
                found.score = found
                    .score
                    .saturating_add(score.transpose().map_err(|_| own)?.unwrap_or(weight));
                found.traits += usize::from(set != "user");
            }
        }
        Ok(holds.then_some(found))
    }
}
