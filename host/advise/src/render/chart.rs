//! Time against size as SVG, on logarithmic axes, with a panel for each decision.

use bbprof_analysis::names::clipped;
use bbprof_counters::Side;
use bbprof_text::escape::printable;
use bbprof_text::units::{count, time};

use super::text::{headline, label};
use crate::advice::{Advice, Decision, Fitted};
use crate::verdict::Verdict;

const WIDTH: f64 = 760.0;
const PANEL: f64 = 400.0;
/// The edges of the plot in a panel.
const LEFT: f64 = 76.0;
const RIGHT: f64 = 630.0;
const TOP: f64 = 64.0;
const BOTTOM: f64 = 350.0;
/// The straight pieces of a curve.
const PIECES: u32 = 96;

const STYLE: &str = "text{font:13px system-ui,sans-serif;fill:#333}.title{font-size:15px;\
    font-weight:600}.grid{stroke:#e4e4e4}.curve{fill:none;stroke-width:2}\
    .crossing{stroke:#333;stroke-dasharray:4 4}";

pub(crate) fn render(advice: &Advice) -> String {
    let height = PANEL * advice.decisions.len() as f64;
    let panel = |(at, decision)| {
        format!("<g transform=\"translate(0 {})\">\n{}</g>\n", PANEL * at as f64, panel(decision))
    };
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" \
         width=\"{WIDTH}\" height=\"{height}\">\n<title>{}</title>\n<style>{STYLE}</style>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}</svg>\n",
        escaped(&advice.measurement.command.join(" ")),
        advice.decisions.iter().enumerate().map(panel).collect::<String>()
    )
}

fn escaped(text: &str) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn text(x: f64, y: f64, attributes: &str, words: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {attributes}>{}</text>\n", escaped(words))
}

fn line(class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> String {
    format!("<path class=\"{class}\" d=\"M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}\"/>\n")
}

fn panel(decision: &Decision) -> String {
    let title = text(LEFT, 26.0, "class=\"title\"", &clipped(&decision.title(), 76));
    let (verdict, plot) = match &decision.fitted {
        Ok(fitted) => (headline(&fitted.hosts[0].1.verdict), plot(fitted)),
        Err(why) => (format!("No advice: {why}"), String::new()),
    };
    title + &text(LEFT, 46.0, "", &clipped(&verdict, 100)) + &plot
}

/// A logarithmic axis.
struct Axis {
    values: (f64, f64),
    pixels: (f64, f64),
}

impl Axis {
    fn place(&self, value: f64) -> f64 {
        let ((low, high), (from, to)) = (self.values, self.pixels);
        from + (to - from) * ((value / low).ln() / (high / low).ln()).clamp(0.0, 1.0)
    }
}

fn plot(fitted: &Fitted) -> String {
    let sizes = &fitted.models.sizes;
    let (first, last) = (sizes[0], sizes[sizes.len() - 1]);
    let all = || fitted.curves().flat_map(|curve| curve.runs.iter().flatten()).map(|ns| ns.log10());
    let low = all().fold(f64::INFINITY, f64::min).floor() as i32;
    let high = (all().fold(0.0, f64::max).ceil() as i32).max(low + 1);
    let x = Axis { values: (first, last), pixels: (LEFT + 12.0, RIGHT - 12.0) };
    let y = Axis { values: (10f64.powi(low), 10f64.powi(high)), pixels: (BOTTOM, TOP) };

    let mut svg = text((LEFT + RIGHT) / 2.0, BOTTOM + 38.0, "text-anchor=\"middle\"", "n");
    for ns in (low..=high).map(|power| 10f64.powi(power)) {
        svg += &line("grid", (LEFT, y.place(ns)), (RIGHT, y.place(ns)));
        svg += &text(LEFT - 8.0, y.place(ns) + 4.0, "text-anchor=\"end\"", &time(ns as u64));
    }
    let mut free = 0.0;
    for &n in sizes {
        svg += &line("grid", (x.place(n), TOP), (x.place(n), BOTTOM));
        if x.place(n) >= free {
            svg += &text(x.place(n), BOTTOM + 18.0, "text-anchor=\"middle\"", &count(n as u64));
            free = x.place(n) + 50.0;
        }
    }
    if let Verdict::Crosses { sizes, .. } = &fitted.hosts[0].1.verdict {
        let at = sizes.iter().map(|&n| x.place(n as f64));
        svg.extend(at.map(|at| line("crossing", (at, TOP), (at, BOTTOM))));
    }
    for (row, curve) in fitted.curves().enumerate() {
        // These stay apart for readers who are colour-blind.
        let colour = match curve.side {
            Side::Fallback if row > 0 => "#999",
            Side::Fallback | Side::Threads => "#d55e00",
            Side::Device | Side::Counted => "#0072b2",
        };
        let along =
            (0..=PIECES).map(|at| first * (last / first).powf(f64::from(at) / f64::from(PIECES)));
        let point =
            |n| format!("{:.1},{:.1} ", x.place(n), y.place(fitted.models.predicted(curve, n)));
        let points: String = along.map(point).collect();
        svg += &format!(
            "<polyline class=\"curve\" stroke=\"{colour}\" points=\"{}\"/>\n",
            points.trim_end()
        );
        let name = label(curve.side, fitted.hosts.len());
        for (&n, runs) in sizes.iter().zip(&curve.runs) {
            svg.extend(runs.iter().map(|&ns| {
                format!(
                    "<circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"3.5\" fill=\"{colour}\" opacity=\".7\">\
                     <title>{name}, n = {n}: {}</title></circle>\n",
                    x.place(n),
                    y.place(ns),
                    time(ns as u64)
                )
            }));
        }
        svg += &text(
            RIGHT + 14.0,
            TOP + 14.0 + 20.0 * row as f64,
            &format!("style=\"fill:{colour}\""),
            &format!("● {name}"),
        );
    }
    svg
}
