//! Lays out styled text in a given width. All text passes through [`Cell`], which disarms it.

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::escape::printable;

/// Ordinary text.
pub const PLAIN: Style = Style::new();
/// Names and headings.
pub const BOLD: Style = Style::new().bold();
/// Labels.
pub const DIM: Style = Style::new().dimmed();
/// Places in the source.
pub const PLACE: Style = AnsiColor::Cyan.on_default();
/// What needs attention.
pub const WARNING: Style = AnsiColor::Yellow.on_default();
/// What is hot, or got worse.
pub const BAD: Style = AnsiColor::Red.on_default();
/// What got better.
pub const GOOD: Style = AnsiColor::Green.on_default();
const COOL: Style = AnsiColor::Blue.on_default();

const GAP: usize = 2;

/// What the terminal can show.
#[derive(Clone, Copy, Debug)]
pub struct TextOptions {
    /// No line is wider than this many columns.
    pub width: usize,
    /// Whether to use ANSI colours.
    pub colour: bool,
}

impl Default for TextOptions {
    fn default() -> Self {
        Self { width: 100, colour: false }
    }
}

/// A piece of text on one line.
#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    style: Style,
}

/// `text` in `style`.
pub fn cell(text: impl AsRef<str>, style: Style) -> Cell {
    Cell { text: printable(text.as_ref()), style }
}

/// `text` with no style.
pub fn plain(text: impl AsRef<str>) -> Cell {
    cell(text, PLAIN)
}

/// A bar that is `share` of `width` long, in a colour that says how hot that is.
pub fn bar(share: f64, width: usize) -> Cell {
    let eighths = (share.clamp(0.0, 1.0) * width as f64 * 8.0).ceil() as usize;
    let tip = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
    let style = match share {
        0.5.. => BAD,
        0.15.. => WARNING,
        _ => COOL,
    };
    Cell { text: "█".repeat(eighths / 8) + tip, style }
}

impl Cell {
    /// A place keeps its line, however long the name of its file.
    fn cut(&mut self, width: usize) {
        if self.text.width() > width {
            let is_line = |end: &&str| end.len() < width && end[1..].parse::<u32>().is_ok();
            let end = self.text.rfind(':').map(|at| &self.text[at..]).filter(is_line);
            let end = end.filter(|_| self.style == PLACE).unwrap_or_default();
            let kept = fitting(&self.text, width.saturating_sub(1 + end.len()));
            self.text = [&self.text[..kept], if width > 0 { "…" } else { "" }, end].concat();
        }
    }
}

/// The length in bytes of as much of `text` as fits `width`.
fn fitting(text: &str, width: usize) -> usize {
    let mut used = 0;
    let beyond = text.char_indices().find(|(_, c)| {
        used += c.width().unwrap_or(0);
        used > width
    });
    beyond.map_or(text.len(), |(at, _)| at)
}

/// How a column behaves.
#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    /// Aligned left, and cut short where room is lacking.
    Text,
    /// Text that is worth more room.
    Code,
    /// Aligned right.
    Number,
    /// A number that is left out where room is lacking, the last one first.
    Extra,
    /// Aligned left, and left out like an extra.
    Bar,
}

/// Lines of text, as they are written.
pub struct Page {
    options: TextOptions,
    out: String,
}

impl Page {
    /// An empty page.
    pub fn new(options: &TextOptions) -> Self {
        Self {
            options: TextOptions { width: options.width.max(20), ..*options },
            out: String::new(),
        }
    }

    /// All of the text, with one line feed at its end.
    pub fn finish(mut self) -> String {
        self.out.truncate(self.out.trim_end().len());
        self.out + "\n"
    }

    /// Leaves one empty line, except at the top.
    pub fn gap(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with("\n\n") {
            self.out.push('\n');
        }
    }

    /// Writes `cells` end to end, cut at the edge of the page.
    pub fn line(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let mut room = self.options.width;
        for mut cell in cells {
            cell.cut(room);
            room = room.saturating_sub(cell.text.width());
            let is_styled = self.options.colour && !cell.text.is_empty();
            let style = if is_styled { cell.style } else { PLAIN };
            self.out += &format!("{style}{}{style:#}", cell.text);
        }
        self.out.truncate(self.out.trim_end_matches(' ').len());
        self.out.push('\n');
    }

    /// Writes all of `code` on one line, however long, since it is there to be copied.
    pub fn whole_line(&mut self, indent: usize, code: Cell) {
        let width = std::mem::replace(&mut self.options.width, usize::MAX);
        self.line([plain(" ".repeat(indent)), code]);
        self.options.width = width;
    }

    /// Writes `lead`, and beside it all of `body`, on as many lines as that takes.
    pub fn paragraph(&mut self, mut lead: Vec<Cell>, body: &Cell) {
        let mut used: usize = lead.iter().map(|cell| cell.text.width()).sum();
        let indent = if used > (self.options.width / 3).min(20) { 4 } else { used };
        if used > self.options.width * 2 / 3 {
            self.line(std::mem::replace(&mut lead, vec![plain(" ".repeat(indent))]));
            used = indent;
        }
        let mut rest = body.text.as_str();
        loop {
            let mut end = fitting(rest, self.options.width - std::mem::replace(&mut used, indent));
            if end < rest.len() {
                // The items of a list stay whole.
                let item = rest[..end].rfind(" ·").map(|at| at + " ·".len());
                end = item.or(rest[..end].rfind(' ').filter(|&space| space > 0)).unwrap_or(end);
            }
            lead.push(Cell { text: rest[..end].into(), style: body.style });
            self.line(std::mem::replace(&mut lead, vec![plain(" ".repeat(indent))]));
            rest = rest[end..].trim_start();
            if rest.is_empty() {
                return;
            }
        }
    }

    /// Writes `rows` under `columns`. A column with nothing in it is left out, and so is a row of
    /// empty titles.
    pub fn table(&mut self, indent: usize, columns: &[(&str, Column)], rows: Vec<Vec<Cell>>) {
        let widths = fit(columns, &rows, self.options.width - indent);
        let has_titles = !rows.is_empty() && columns.iter().any(|(title, _)| !title.is_empty());
        let titles =
            has_titles.then(|| columns.iter().map(|(title, _)| cell(title, DIM)).collect());
        for row in titles.into_iter().chain(rows) {
            let mut cells = Vec::new();
            let mut pending = indent;
            for ((mut cell, &width), (_, kind)) in row.into_iter().zip(&widths).zip(columns) {
                if width > 0 {
                    cell.cut(width);
                    let spare = width.saturating_sub(cell.text.width());
                    let before =
                        if matches!(kind, Column::Number | Column::Extra) { spare } else { 0 };
                    pending += before;
                    if !cell.text.is_empty() {
                        cells.extend([plain(" ".repeat(std::mem::take(&mut pending))), cell]);
                    }
                    pending += spare - before + GAP;
                }
            }
            self.line(cells);
        }
    }
}

/// The width of each column, or zero for one that is left out.
fn fit(columns: &[(&str, Column)], rows: &[Vec<Cell>], room: usize) -> Vec<usize> {
    let natural = |(at, (title, _)): (usize, &(&str, Column))| {
        let widest = rows.iter().filter_map(|row| row.get(at)).map(|cell| cell.text.width()).max();
        widest.filter(|&width| width > 0).map_or(0, |width| width.max(title.width()).min(room))
    };
    let mut widths: Vec<usize> = columns.iter().enumerate().map(natural).collect();
    let is_over = |widths: &[usize]| {
        widths.iter().filter(|&&width| width > 0).map(|width| width + GAP).sum::<usize>()
            > room + GAP
    };
    let of_kind = |kinds: &'static [Column]| {
        (0..columns.len()).filter(move |&at| kinds.contains(&columns[at].1))
    };
    let shrink = |widths: &mut Vec<usize>, text: usize, code: usize| {
        let least = |at: usize| if columns[at].1 == Column::Code { code } else { text };
        let spare = |widths: &[usize], at: usize| widths[at].saturating_sub(least(at));
        while is_over(widths)
            && let Some(at) =
                of_kind(&[Column::Text, Column::Code]).max_by_key(|&at| spare(widths, at))
            && spare(widths, at) > 0
        {
            widths[at] -= 1;
        }
    };
    shrink(&mut widths, 30, 40);
    for at in of_kind(&[Column::Extra, Column::Bar]).rev() {
        if is_over(&widths) {
            widths[at] = 0;
        }
    }
    shrink(&mut widths, 6, 12);
    widths
}
