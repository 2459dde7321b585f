//! The report for a browser.

mod layout;
mod model;

use bbprof_counters::Profile;
use bbprof_text::escape::inert_json;

use model::Model;

const HEAD: &str = concat!(
    include_str!("head.html"),
    "<style>\n",
    include_str!("style.css"),
    "</style>\n</head>\n<body>\n<noscript>This report needs JavaScript.</noscript>\n",
);

const SCRIPT: &str = concat!(
    include_str!("script/parts.js"),
    include_str!("script/overview.js"),
    include_str!("script/graph.js"),
    include_str!("script/code.js"),
    include_str!("script/kernel.js"),
    include_str!("script/main.js"),
);

/// One page that needs no other file and no network.
pub fn html(profile: &Profile) -> String {
    let kernels = bbprof_analysis::kernels(profile);
    let data = serde_json::to_string(&Model::new(profile, &kernels)).unwrap_or_default();
    // Users' text is only ever in this element, which nothing but a `<` could end.
    let data = inert_json(&data).replace('<', "\\u003c");
    format!(
        "{HEAD}<script type=\"application/json\" id=\"data\">{data}</script>\n\
         <script type=\"module\">\n{SCRIPT}</script>\n</body>\n</html>\n"
    )
}
