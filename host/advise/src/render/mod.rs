//! Shows advice.

mod chart;
mod json;
mod text;

use bbprof_text::page::TextOptions;

use crate::Advice;

impl Advice<'_> {
    /// For a terminal: the models, the measurements, the verdicts, and what to paste.
    pub fn text(&self, options: &TextOptions) -> String {
        text::render(self, options)
    }

    /// The same for programs.
    pub fn json(&self) -> String {
        json::render(self)
    }

    /// The curves of both sides with the measured points, as SVG.
    pub fn chart(&self) -> String {
        chart::render(self)
    }
}
