//! Text for people, which bbprof's analyses and renderers share. It is internal to bbprof.
//!
//! | For | Here |
//! |---|---|
//! | Numbers, sizes and times | [`units`] |
//! | Names and source that come from users | [`escape`] |
//! | Paragraphs and tables in a terminal | [`page`] |
//!
//! ```
//! use bbprof_text::page::{Page, TextOptions, plain};
//!
//! let mut page = Page::new(&TextOptions::default());
//! page.line([plain("k\x1b reads "), plain(bbprof_text::units::bytes(1536u32))]);
//! assert_eq!(page.finish(), "k\\u{1b} reads 1.50 KiB\n");
//! ```

pub mod escape;
pub mod page;
pub mod units;
