//! The pages for a browser. Each is one file: its data as JSON, and the scripts that draw it.
//!
//! Figures that a page only shows are spelled here, as the text report spells them.
//! `script/*/types.js` describes the same shapes as the structs of these modules.

mod callers;
mod code;
mod diff;
mod figure;
mod kernel;
mod layout;
mod model;
mod never_ran;
mod regions;
mod rows;
mod store;
mod timeline;

use bbprof_counters::Profile;
use bbprof_text::escape::inert_json;
use serde::Serialize;

use crate::{Comparison, Gate};

macro_rules! joined {
    ($folder:literal, $end:literal: $($name:literal)+) => {
        concat!($(include_str!(concat!($folder, "/", $name, $end))),+)
    };
}

const STYLE: &str = joined!("style", ".css": "page" "tables" "code" "charts");
const SHARED: &str =
    joined!("script/common", ".js": "dom" "format" "address" "help" "table" "shell");
const REPORT: &str = joined!("script/report", ".js":
    "store" "links" "findings" "regions" "overview" "viewport" "rows" "graph" "panes" "spots" "kernel"
    "roofline" "flame" "timeline" "never" "main");
const DIFF: &str = joined!("script/diff", ".js": "main");

/// One page that needs no other file and no network.
pub fn html(profile: &Profile) -> String {
    let kernels = bbprof_analysis::kernels(profile);
    page(&model::Model::new(profile, &kernels), REPORT)
}

/// What [`diff`](crate::diff()) says, as such a page.
pub fn diff_html(old: &Profile, new: &Profile, gate: &Gate) -> Comparison {
    let model = diff::Model::new([old, new], gate);
    Comparison { text: page(&model, DIFF), passed: model.passed }
}

fn page(model: &impl Serialize, script: &str) -> String {
    let data = serde_json::to_string(model).unwrap_or_default();
    // Users' text is only ever in this element, which nothing but a `<` could end.
    let (data, head) = (inert_json(&data).replace('<', "\\u003c"), include_str!("head.html"));
    format!(
        "{head}<style>\n{STYLE}</style>\n</head>\n<body>\n<noscript>This page needs JavaScript.</noscript>\n\
         <script type=\"application/json\" id=\"data\">{data}</script>\n\
         <script type=\"module\">\n{SHARED}{script}</script>\n</body>\n</html>\n"
    )
}
