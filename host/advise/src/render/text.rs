//! Advice for a terminal.

use bbprof_counters::{Side, Standard};
use bbprof_text::page::Column::{Extra, Number};
use bbprof_text::page::{BOLD, DIM, GOOD, PLACE, Page, TextOptions, WARNING, cell, plain};
use bbprof_text::units::{decimal, exact, percent, time};

use crate::advice::{Advice, Decision, Fitted, name};
use crate::directive::{if_clause, metadirective, own_directive};
use crate::growth::Growth;
use crate::model::{Cost, Model, Per};
use crate::verdict::Verdict;

pub(crate) fn render(advice: &Advice, options: &TextOptions) -> String {
    let mut page = Page::new(options);
    page.line([cell(advice.measurement.command.join(" "), BOLD)]);
    let start = format!(
        "{} starts in {}, once in each process. No time below includes that.",
        advice.measurement.devices.first().map_or("The device", String::as_str),
        time(advice.start_ns as u64)
    );
    page.paragraph(Vec::new(), &plain(start));
    for decision in &advice.decisions {
        page.gap();
        let standard = decision.regions[0].standard;
        page.paragraph(Vec::new(), &cell(format!("{}, {standard}", decision.title()), BOLD));
        if decision.regions.len() > 1 {
            page.paragraph(
                vec![plain("  ")],
                &plain("They share data on the device, so they move together."),
            );
        }
        match &decision.fitted {
            Ok(fitted) => {
                fitted
                    .models
                    .each
                    .iter()
                    .for_each(|one| model(&mut page, one, decision.regions.len() > 1));
                table(&mut page, fitted);
                verdicts(&mut page, advice, decision, fitted);
            }
            Err(why) => {
                page.paragraph(vec![cell("  No advice: ", WARNING)], &plain(why.to_string()))
            }
        }
    }
    page.finish()
}

/// What a side is called, where there are `hosts` ways to run on the host.
pub(crate) fn label(side: Side, hosts: usize) -> &'static str {
    match side {
        Side::Fallback if hosts > 1 => "host fallback",
        Side::Fallback | Side::Threads => "host",
        Side::Device | Side::Counted => "device",
    }
}

fn error(error: f64) -> String {
    if error == 0.0 { "exact".into() } else { format!("±{}", percent(error.max(0.01))) }
}

/// `terms` of `model`, as `12.3 µs/launch + 40.0 ps/flop`.
pub(crate) fn formula(model: &Model, cost: &Cost) -> String {
    let term = |&(per, ns): &(Per, f64)| {
        let amount = match ns {
            1000.0.. => time(ns as u64),
            1.0.. => format!("{} ns", decimal(ns)),
            1e-4.. => format!("{} ps", decimal(ns * 1e3)),
            _ => format!("{:.1e} ps", ns * 1e3),
        };
        match (per, unit(model, per).as_str()) {
            (Per::Run, _) | (_, "") => amount,
            (Per::Depth | Per::Leading | Per::Spill, unit) => format!("{amount} × {unit}"),
            (_, unit) => format!("{amount}/{unit}"),
        }
    };
    let terms: Vec<String> = cost.terms.iter().map(term).collect();
    if terms.is_empty() { "0".into() } else { terms.join(" + ") }
}

/// What one unit of `per` is.
pub(crate) fn unit(model: &Model, per: Per) -> String {
    let leading = model.counts.instructions.terms().next().map_or("", |term| term.0);
    match per {
        Per::Run => "run",
        Per::Launch => "launch",
        Per::Byte => "byte",
        Per::Flop => "flop",
        Per::Instruction => "instruction",
        Per::Depth => "√(launches × instructions)",
        Per::Leading => leading,
        Per::Spill => return format!("{leading} √bytes").trim_start().into(),
    }
    .into()
}

fn model(page: &mut Page, model: &Model, is_one_of_many: bool) {
    if is_one_of_many {
        page.gap();
        page.line([cell(format!("  {}", name(model.region)), PLACE)]);
    }
    let counts = &model.counts;
    let count = |growth: &Growth| (growth.to_string(), growth.error());
    let cost = |cost: &Cost| (formula(model, cost), cost.error);
    let mut rows = vec![
        ("launches", count(&counts.launches)),
        ("useful flops", count(&counts.flops)),
        ("instructions", count(&counts.instructions)),
        ("bytes there", count(&counts.to_device)),
        ("bytes back", count(&counts.to_host)),
    ];
    let hosts = model.hosts.iter().rev();
    rows.extend(hosts.map(|(&side, host)| (label(side, model.hosts.len()), cost(host))));
    rows.extend([
        ("device kernel", cost(&model.kernel)),
        ("device transfer", cost(&model.transfer)),
    ]);
    for (label, (formula, off)) in rows {
        page.paragraph(
            vec![cell(format!("  {label:<17}"), DIM)],
            &plain(format!("{formula}  ({})", error(off))),
        );
    }
}

fn table(page: &mut Page, fitted: &Fitted) {
    let Fitted { models, device, hosts } = fitted;
    let curves = || fitted.curves();
    let mut columns = vec![("n", Number)];
    columns.extend(curves().map(|curve| (label(curve.side, hosts.len()), Number)));
    columns.extend([("kernel", Extra), ("transfer", Extra), ("speed-up", Number)]);
    let row = |(at, &n): (usize, &f64)| {
        let kernel = models.sum(|model| model.points[at].times[&Side::Device].kernel);
        let times =
            curves().map(|curve| curve.measured[at]).chain([kernel, device.measured[at] - kernel]);
        let gain = hosts[0].0.measured[at] / device.measured[at];
        let gain = cell(format!("{}×", decimal(gain)), if gain > 1.0 { GOOD } else { DIM });
        [plain(exact(n as u64))]
            .into_iter()
            .chain(times.map(|ns| plain(time(ns as u64))))
            .chain([gain])
            .collect()
    };
    let mut rows: Vec<Vec<_>> = models.sizes.iter().enumerate().map(row).collect();
    let errors = curves().map(|curve| cell(error(curve.error.max(0.01)), DIM));
    rows.push([cell("model", DIM)].into_iter().chain(errors).collect());
    page.gap();
    page.table(2, &columns, rows);
}

/// The verdict in a few words.
pub(crate) fn headline(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Always => "Offloading always wins".into(),
        Verdict::Never => "Offloading never wins".into(),
        Verdict::Crosses { starts_on_device, sizes } => {
            let word = |at| if (at == 0) == *starts_on_device { "below" } else { "from" };
            let bounds =
                sizes.iter().enumerate().map(|(at, &n)| format!("{} n = {}", word(at), exact(n)));
            format!("Offloading wins {}", bounds.collect::<Vec<_>>().join(" and "))
        }
        Verdict::Outside { .. } => {
            "No advice beyond the measured sizes, and no crossing among them".into()
        }
        Verdict::Unsure => "No advice".into(),
    }
}

fn verdicts(page: &mut Page, advice: &Advice, decision: &Decision, fitted: &Fitted) {
    let say = |page: &mut Page, text: &str| page.paragraph(vec![plain("  ")], &plain(text));
    for (at, (host, judgement)) in fitted.hosts.iter().enumerate() {
        let against =
            if at > 0 { " (against the host fallback, which an `if` clause leads to)" } else { "" };
        page.gap();
        let style = if judgement.verdict.is_confident() { GOOD } else { WARNING }.bold();
        page.paragraph(vec![plain("  ")], &cell(headline(&judgement.verdict) + against, style));
        page.paragraph(vec![cell("  Why: ", DIM)], &plain(format!("{}.", judgement.reason)));
        if let Some(n) = fitted.repays(advice.start_ns).filter(|_| at == 0) {
            let is_beyond = fitted.models.sizes.last().is_some_and(|&last| n as f64 > last);
            let caveat = if is_beyond { ", which is beyond the measured sizes" } else { "" };
            say(
                page,
                &format!(
                    "One run also repays the device's start from about n = {}{caveat}.",
                    exact(n)
                ),
            );
        }
        let condition = |region| decision.condition(host.side, advice.variable, region);
        let Some(shared) = condition(decision.regions[0]) else { continue };
        for region in &decision.regions {
            let Some(condition) = condition(region) else { continue };
            let (intro, code) = match (host.side, own_directive(region)) {
                (Side::Threads, Some(_)) => {
                    ("Replace the directive of {} with", metadirective(region, &condition))
                }
                (Side::Threads, None) => (
                    "Replace the directive of {} with this, and give both arms its clauses",
                    metadirective(region, &condition),
                ),
                _ if region.standard == Standard::OpenMp => (
                    "For compilers without run-time selectors, add to {}",
                    if_clause(region.standard, &condition),
                ),
                _ => ("Add to the directive of {}", if_clause(region.standard, &condition)),
            };
            say(page, &(intro.replace("{}", &name(region)) + ":"));
            page.gap();
            code.lines().for_each(|line| page.whole_line(4, cell(line, PLACE)));
            page.gap();
        }
        if decision.uses_resident_data() {
            say(
                page,
                &format!(
                    "Its data directives need the same condition, as `if({shared})`, or the host's results are lost."
                ),
            );
        }
    }
}
