//! No two modules of a crate import each other, directly or by way of others.
//!
//! A module and those inside it count as one: a file may use the type that its `mod.rs` defines.

#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bbprof_tests::tools::repository;
use petgraph::graph::DiGraph;
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The names from a crate's root to a module or an item.
type Names = Vec<String>;

/// What one file says.
#[derive(Default)]
struct File {
    /// Every path with `::` in it, with each list in braces spelled out.
    paths: Vec<Names>,
    items: BTreeSet<String>,
}

impl File {
    fn read(&mut self, tokens: TokenStream, prefix: &[String]) {
        const KEYWORDS: [&str; 7] = ["struct", "enum", "fn", "const", "static", "trait", "type"];
        let (mut path, mut colons) = (prefix.to_vec(), 0);
        let mut words = [String::new(), String::new()];
        for token in tokens {
            let word = token.to_string();
            let continues = colons == 2 || (!prefix.is_empty() && path == prefix);
            colons = if word == ":" { colons + 1 } else { 0 };
            match token {
                _ if word == ":" => continue,
                TokenTree::Group(list) if continues && list.delimiter() == Delimiter::Brace => {
                    self.read(list.stream(), &std::mem::take(&mut path));
                }
                TokenTree::Ident(_) if continues => path.push(word.clone()),
                _ if continues && word == "*" => path.push(word.clone()),
                other => {
                    self.paths.push(std::mem::replace(&mut path, prefix.to_vec()));
                    match other {
                        TokenTree::Ident(_) => path.push(word.clone()),
                        TokenTree::Group(group) if words != ["mod", "tests"] => {
                            self.read(group.stream(), &[]);
                        }
                        _ => {}
                    }
                }
            }
            self.items.extend(KEYWORDS.contains(&words[1].as_str()).then(|| word.clone()));
            words = [std::mem::take(&mut words[1]), word];
        }
        self.paths.push(path);
        self.paths.retain(|path| path.len() > 1);
    }
}

#[derive(Default)]
struct Crate(BTreeMap<Names, File>);

impl Crate {
    fn add(&mut self, module: Names, text: &str) {
        self.0.entry(module).or_default().read(text.parse().unwrap(), &[]);
    }

    fn add_folder(&mut self, folder: &Path, module: &[String]) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let inner = [module, &[name.into()]].concat();
            if path.is_dir() {
                self.add_folder(&path, &inner);
            } else if path.extension().is_some_and(|ending| ending == "rs") {
                let own = if ["mod", "lib"].contains(&name) { module.to_vec() } else { inner };
                self.add(own, &std::fs::read_to_string(&path).unwrap());
            }
        }
    }

    /// The module that defines what `path` names in `module`, past any re-exports.
    fn resolve(&self, module: &[String], path: &[String]) -> Names {
        let Some((first, rest)) = path.split_first() else { return module.to_vec() };
        let child = |name: &String| [module, std::slice::from_ref(name)].concat();
        let defines = |outer: Names| {
            self.0.iter().any(|(at, file)| at.starts_with(&outer) && file.items.contains(first))
        };
        let brings_it = |used: &&Names| {
            let last = &used[used.len() - 1];
            self.0.contains_key(&child(&used[0]))
                && (last == first || last == "*" && defines(child(&used[0])))
        };
        match first.as_str() {
            "crate" => self.resolve(&[], rest),
            "super" => self.resolve(&module[..module.len().saturating_sub(1)], rest),
            _ if self.0.contains_key(&child(first)) => self.resolve(&child(first), rest),
            _ => match self.0.get(module).and_then(|file| file.paths.iter().find(brings_it)) {
                Some(used) => {
                    let inner = [&used[1..used.len() - 1], path].concat();
                    self.resolve(&child(&used[0]), &inner)
                }
                None => module.to_vec(),
            },
        }
    }

    /// Each set of modules that have one parent and import each other.
    fn circles(&self) -> Vec<BTreeSet<String>> {
        let (mut graph, mut nodes) = (DiGraph::new(), BTreeMap::new());
        for (from, file) in &self.0 {
            for path in file.paths.iter().filter(|path| ["crate", "super"].contains(&&*path[0])) {
                let to = self.resolve(from, path);
                if let Some(at) = from.iter().zip(&to).position(|(a, b)| a != b) {
                    let [from, to] = [from, &to].map(|module| {
                        let name = module[..=at].join("::");
                        *nodes.entry(name).or_insert_with_key(|name| graph.add_node(name.clone()))
                    });
                    graph.add_edge(from, to, ());
                }
            }
        }
        let sets = petgraph::algo::tarjan_scc(&graph).into_iter().filter(|set| set.len() > 1);
        sets.map(|set| set.into_iter().map(|node| graph[node].clone()).collect()).collect()
    }
}

#[test]
fn no_crate_has_a_circle_of_imports() {
    let folders = ["", "host"].into_iter().flat_map(|at| repository(at).read_dir().unwrap());
    let folders = folders.map(|entry| entry.unwrap().path());
    let (mut crates, mut found) = (0, Vec::new());
    for folder in folders.filter(|folder| folder.join("src/lib.rs").exists()) {
        let mut modules = Crate::default();
        modules.add_folder(&folder.join("src"), &[]);
        let name = folder.file_name().unwrap().display();
        found.extend(modules.circles().iter().map(|set| format!("{name}: {set:?}")));
        crates += 1;
    }
    assert!(crates > 10, "the crates have moved");
    assert!(found.is_empty(), "these import each other:\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_through_re_exports_and_inner_modules() {
    let circles = |last: &str| {
        let mut modules = Crate::default();
        for (module, text) in [
            ("", "mod a; mod b; mod c; pub use b::{One, Two}; pub use c::*;"),
            ("a", "mod inner; use inner::Part; pub struct Whole;"),
            ("a inner", "use super::Whole; use crate::{Two, other::{self, Thing}};"),
            ("b", "pub struct Two; fn f() { let x: u8 = crate::three(); }"),
            ("c", last),
        ] {
            modules.add(module.split_whitespace().map(Into::into).collect(), text);
        }
        modules.circles()
    };
    assert_eq!(
        circles("use super::a::Whole; pub fn three() {}"),
        [["a", "b", "c"].map(String::from).into()]
    );
    let harmless = "/// [crate::a]\npub fn three() { \"crate::a\"; } mod tests { use crate::a; }";
    assert!(circles(harmless).is_empty());
}
