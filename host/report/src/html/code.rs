//! Source files and functions. Each is stored once, however many kernels use it.

use std::collections::BTreeMap;

use bbprof_analysis::names::{brief, file_name};
use bbprof_analysis::{FunctionFigures, KernelFigures, Place, frames};
use bbprof_counters::graph::Flow;
use bbprof_counters::{BlockId, FileId, FunctionId, GuardId, Interner, ModuleId, Profile, Table};
use bbprof_text::escape::{expand_tabs, printable};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::layout::Layout;
use super::store::{Part, Store};

/// A file of the page, and a line of it.
pub(super) type At = (FileId, u32);

/// Where a link into a kernel leads.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Spot {
    Line(At),
    Block(FunctionId, String),
}

#[derive(Serialize)]
pub(super) struct FileView {
    /// No other file has it, so addresses use it.
    name: String,
    path: String,
    lines: Option<Part>,
}

/// A function, apart from its counts.
#[derive(Serialize)]
struct FunctionView<'a> {
    name: String,
    blocks: Vec<BlockView>,
    edges: Vec<EdgeView<'a>>,
    order: Vec<BlockId>,
    loop_ends: Vec<usize>,
}

#[derive(Serialize)]
struct BlockView {
    label: String,
    row: usize,
    /// The text of each, its guard, and its line followed by those that it was inlined at.
    instructions: Vec<(String, Option<GuardId>, Vec<At>)>,
}

#[derive(Serialize)]
struct EdgeView<'a> {
    from: BlockId,
    to: Option<BlockId>,
    exit: Option<&'a str>,
    lane: usize,
}

pub(super) struct Code<'a> {
    pub(super) store: Store,
    files: Interner<FileId, (&'a str, Option<&'a str>)>,
    file_ids: FxHashMap<(ModuleId, FileId), FileId>,
    /// The text that the first module with one has for each path.
    texts: BTreeMap<&'a str, &'a str>,
    functions: FxHashMap<(ModuleId, FunctionId), Part>,
}

impl<'a> Code<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let texts = profile.modules.iter().rev().flat_map(|module| {
            let path =
                |file| Some(module.listing.files.get(bbprof_counters::Id::index(file))?.as_str());
            module
                .sources
                .iter()
                .filter_map(move |(&file, text)| Some((path(file)?, text.as_str())))
        });
        let (store, files, file_ids, functions) = Default::default();
        Self { store, files, file_ids, texts: texts.collect(), functions }
    }

    pub(super) fn place(&mut self, kernel: &KernelFigures<'a>, Place { file, line }: Place) -> At {
        let id = self.file_ids.entry((kernel.counts.module, file)).or_insert_with(|| {
            let text = kernel.module.sources.get(&file).map(String::as_str);
            self.files.intern((&kernel.listing.files[file], text))
        });
        (*id, line)
    }

    /// The file at `path`, and its text. A host and its kernels may spell the start of one path otherwise.
    pub(super) fn file(&mut self, path: &'a str) -> (FileId, Option<&'a str>) {
        let ends_alike = |(own, _): &(&&str, _)| {
            let [own, path] = [**own, path].map(std::path::Path::new);
            own.ends_with(path) || path.ends_with(own)
        };
        let known = self.texts.get_key_value(path).or_else(|| self.texts.iter().find(ends_alike));
        let (path, text) = known.map_or((path, None), |(&path, &text)| (path, Some(text)));
        (self.files.intern((path, text)), text)
    }

    /// The line or block of `kernel` that is spelled `site`.
    pub(super) fn locate(&mut self, kernel: &KernelFigures<'a>, site: &str) -> Option<Spot> {
        let line = site.rsplit_once(':').and_then(|(_, line)| line.parse().ok());
        let lines = kernel
            .lines
            .iter()
            .filter(|(place, _)| Some(place.line) == line && kernel.spell(**place) == site);
        if let Some((&place, _)) = lines.max_by_key(|(_, line)| line.with_inlined) {
            return Some(Spot::Line(self.place(kernel, place)));
        }
        kernel.functions.iter().find_map(|body| {
            let mut blocks =
                body.function.blocks.entries().filter(|(_, block)| site.ends_with(&block.label));
            blocks
                .find(|&(id, _)| kernel.site(body, id, None) == site)
                .map(|(id, _)| Spot::block(body, id))
        })
    }

    pub(super) fn function(
        &mut self,
        kernel: &KernelFigures<'a>,
        body: &FunctionFigures<'a>,
    ) -> Part {
        let key = (kernel.counts.module, body.counts.function);
        if let Some(&part) = self.functions.get(&key) {
            return part;
        }
        let layout = Layout::new(&Flow::new(body.function));
        let blocks = body.function.blocks.entries().map(|(id, block)| BlockView {
            label: printable(&block.label),
            row: layout.rows[id],
            instructions: (block.instructions.iter())
                .map(|instruction| {
                    let stack = frames(kernel.listing, instruction.location);
                    let places = stack.map(|at| self.place(kernel, Place::of(at))).collect();
                    (printable(&instruction.text.replace('\t', " ")), instruction.guard, places)
                })
                .collect(),
        });
        let edges = body.function.edges.entries().map(|(id, edge)| EdgeView {
            from: edge.from,
            to: edge.to.block(),
            exit: edge.to.block().is_none().then(|| body.target(edge.to)),
            lane: layout.lanes[id],
        });
        let view = FunctionView {
            name: printable(&brief(&body.name)),
            blocks: blocks.collect(),
            edges: edges.collect(),
            loop_ends: layout.loop_ends.to_vec(),
            order: layout.order,
        };
        let part = self.store.put(&view);
        self.functions.insert(key, part);
        part
    }

    pub(super) fn finish(mut self) -> (Vec<FileView>, Store) {
        let files: Table<FileId, _> = self.files.into_table();
        let mut uses = FxHashMap::<&str, usize>::default();
        files.iter().for_each(|(path, _)| *uses.entry(file_name(path)).or_default() += 1);
        let mut numbers = FxHashMap::<&str, usize>::default();
        let view = |(path, text): (&'a str, Option<&str>)| {
            let number = numbers.entry(path).or_default();
            *number += 1;
            let name = match (uses[file_name(path)], *number) {
                (1, _) => file_name(path).into(),
                (_, 1) => path.into(),
                (_, number) => format!("{path} №{number}"),
            };
            let lines = text
                .map(|text| Vec::from_iter(text.lines().map(|line| printable(&expand_tabs(line)))));
            FileView {
                name: printable(&name),
                path: printable(path),
                lines: lines.map(|lines| self.store.put(&lines)),
            }
        };
        (files.into_iter().map(view).collect(), self.store)
    }
}

impl Spot {
    pub(super) fn block(body: &FunctionFigures, block: BlockId) -> Self {
        Self::Block(body.counts.function, printable(&body.function.blocks[block].label))
    }
}
