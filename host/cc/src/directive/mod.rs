//! A directive: its name, its clauses, and the variables that those name.

mod item;
mod rules;

pub(crate) use item::{Item, VariableId, is_pointer};

use crate::source::{Pragma, Span, Standard};
use crate::words::{bracketed, constant, first_name, split};

/// The words that can follow each word in the name of a directive.
const CONTINUATIONS: &[(&str, &str)] = &[
    ("parallel", "loop for sections master masked"),
    ("serial", "loop"),
    ("kernels", "loop"),
    ("enter", "data"),
    ("exit", "data"),
    ("target", "data enter exit update teams parallel simd loop"),
    ("teams", "distribute loop"),
    ("distribute", "parallel simd"),
    ("for", "simd"),
    ("declare", "target simd reduction variant mapper"),
    ("begin", "declare metadirective"),
    ("end", "declare metadirective"),
];
const WITH_ITEMS: &str = "copy copyin copyout create present no_create deviceptr attach detach delete private \
    firstprivate lastprivate shared reduction self host device use_device device_resident link map to from enter \
    is_device_ptr has_device_addr use_device_ptr use_device_addr";
const DECLARATIVE: &str = "routine declare begin end requires threadprivate assumes";
const STANDALONE: &str = "enter exit update wait cache init shutdown set barrier flush taskwait taskyield nothing \
    cancel cancellation depobj error interop scan";

pub(crate) fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|one| one == word)
}

#[derive(Debug)]
pub(crate) struct Clause {
    pub(crate) name: String,
    /// What is in its parentheses.
    pub(crate) argument: Option<String>,
    /// What comes before the colon there, such as a reduction's operator.
    pub(crate) modifiers: Vec<String>,
    pub(crate) items: Vec<Item>,
}

impl Clause {
    /// Its argument, without a modifier such as `num:`.
    pub(crate) fn value(&self) -> Option<&str> {
        split(self.argument.as_ref()?, ':').pop()
    }

    pub(crate) fn has(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|own| own == modifier)
    }
}

#[derive(Debug)]
pub(crate) struct Directive {
    pub(crate) standard: Standard,
    /// As in `parallel loop`.
    pub(crate) name: String,
    /// What follows that in parentheses, as a clause of the same name.
    pub(crate) own: Option<Clause>,
    pub(crate) clauses: Vec<Clause>,
    pub(crate) span: Span,
    /// Why it cannot be read. That matters only if it is not left to clang.
    flaw: Option<String>,
}

type Lookup<'a> = &'a dyn Fn(&str) -> Option<VariableId>;

impl Directive {
    pub(crate) fn new(pragma: &Pragma, find: Lookup) -> Self {
        let (mut last, mut rest) = first_name(&pragma.text);
        let mut name = last.to_owned();
        while let (next, after) = first_name(rest)
            && CONTINUATIONS.iter().any(|&(word, all)| word == last && is_among(next, all))
            && !name.ends_with("declare target")
        {
            (last, rest, name) = (next, after, format!("{name} {next}"));
        }
        let Pragma { standard, span, .. } = *pragma;
        let mut directive =
            Self { standard, name, own: None, clauses: Vec::new(), span, flaw: None };
        if let Some((argument, after)) = bracketed(rest, '(') {
            directive.own = Some(directive.clause(
                if last == "target" { "enter" } else { last },
                Some(argument),
                find,
            ));
            rest = after;
        }
        let mut applies = true;
        while let (name, after) = first_name(rest.trim_start_matches(','))
            && !name.is_empty()
        {
            let inside = bracketed(after, '(');
            let clause = directive.clause(name, inside.map(|(argument, _)| argument), find);
            rest = inside.map_or(after, |(_, after)| after);
            let is_selector =
                directive.is_openacc() && !is_among(&directive.name, "init shutdown set");
            if clause.name == "device_type" && is_selector {
                let types = split(clause.argument.as_deref().unwrap_or_default(), ',');
                applies = types.iter().any(|one| {
                    is_among(one.trim_start_matches("acc_device_"), "* opencl default not_host")
                });
            } else if applies {
                directive.clauses.push(clause);
            }
        }
        if !rest.is_empty() {
            directive.flaw = Some(format!("`{rest}` is no clause"));
        }
        directive
    }

    fn clause(&mut self, name: &str, argument: Option<&str>, find: Lookup) -> Clause {
        let name = match name.strip_prefix("present_or_").or(name.strip_prefix('p')) {
            Some(rest) if is_among(rest, "copy copyin copyout create") => rest,
            _ if name == "dtype" => "device_type",
            _ => name,
        };
        let mut clause = Clause {
            name: name.into(),
            argument: argument.map(Into::into),
            modifiers: Vec::new(),
            items: Vec::new(),
        };
        let mut parts = split(argument.unwrap_or_default(), ':');
        let list = parts.pop().unwrap_or_default();
        let modifiers =
            parts.iter().flat_map(|part| part.split([',', ' '])).filter(|word| !word.is_empty());
        clause.modifiers = modifiers.map(Into::into).collect();
        let is_expression = is_among(name, "self device") && self.name != "update";
        if !is_among(name, WITH_ITEMS) || is_expression {
            return clause;
        }
        for text in split(list, ',') {
            match Item::new(text, find) {
                Ok(item) => clause.items.push(item),
                // `declare target` names functions too.
                Err(_)
                    if self.has_word("target")
                        && self.is_declarative()
                        && first_name(text).1.is_empty() => {}
                Err(flaw) => self.flaw = Some(format!("in `{name}`, {flaw}")),
            }
        }
        clause
    }

    pub(crate) fn is_openacc(&self) -> bool {
        self.standard == Standard::OpenAcc
    }

    pub(crate) fn has_word(&self, word: &str) -> bool {
        is_among(word, &self.name)
    }

    fn first_word(&self) -> &str {
        first_name(&self.name).0
    }

    pub(crate) fn is_declarative(&self) -> bool {
        is_among(self.first_word(), DECLARATIVE)
    }

    /// Whether a statement belongs to it.
    pub(crate) fn is_construct(&self) -> bool {
        if self.name == "metadirective" {
            let mut variants = self
                .variants()
                .map(|(_, text)| Self::of_openmp(text))
                .filter(|one| !is_among(&one.name, " nothing"));
            return variants.next().is_some_and(|first| first.is_construct());
        }
        !self.is_declarative() && !self.name.split(' ').any(|word| is_among(word, STANDALONE))
    }

    /// One that has no place, and names no variables.
    pub(crate) fn of_openmp(text: &str) -> Self {
        Self::new(
            &Pragma { span: Span::default(), standard: Standard::OpenMp, text: text.into() },
            &|_| None,
        )
    }

    /// The directives of a metadirective, each with its selector.
    pub(crate) fn variants(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        self.clauses.iter().map(|clause| {
            let text = clause.argument.as_deref().unwrap_or_default();
            let selector = (clause.name == "when").then(|| split(text, ':')[0]);
            (
                selector,
                text[selector.map_or(0, str::len)..].trim_start().trim_start_matches(':').trim(),
            )
        })
    }

    /// Whether its statement runs on a device.
    pub(crate) fn is_compute(&self) -> bool {
        match self.standard {
            Standard::OpenAcc => is_among(self.first_word(), "parallel serial kernels"),
            Standard::OpenMp => {
                self.first_word() == "target" && !self.has_word("data") && !self.has_word("update")
            }
        }
    }

    pub(crate) fn is_of_loop(&self) -> bool {
        self.is_construct()
            && ["loop", "for", "distribute", "simd"].iter().any(|word| self.has_word(word))
    }

    /// How many nested loops are its own, unless `collapse` is no number.
    pub(crate) fn depth(&self) -> Option<usize> {
        let tiles = self.value("tile").map_or(0, |all| split(all, ',').len());
        let collapsed = self.value("collapse").map_or(Some(1), constant)?;
        Some(tiles.max(u8::try_from(collapsed).ok()?.into()))
    }

    /// Makes `counter` private, as the standards do where no clause names it. After OpenMP's `simd` and `loop`,
    /// it has its last value.
    pub(crate) fn add_counter(&mut self, counter: Item) {
        let names = "private firstprivate lastprivate reduction";
        let is_last = !self.is_openacc() && (self.has_word("simd") || self.has_word("loop"));
        if !is_last && self.items(names).all(|(_, item)| item.variable != counter.variable) {
            self.clauses.push(Clause {
                name: "private".into(),
                argument: Some(counter.path.clone()),
                modifiers: Vec::new(),
                items: vec![counter],
            });
        }
    }

    /// Whether it is OpenMP that has nothing to do with devices, if it is outside a region.
    pub(crate) fn is_of_host(&self) -> bool {
        !self.is_openacc() && !self.has_word("target") && self.name != "requires"
    }

    /// The last clause of that name, so that one for a type of device stands for the general one.
    pub(crate) fn find(&self, name: &str) -> Option<&Clause> {
        self.clauses.iter().rfind(|clause| clause.name == name)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        self.find(name)?.value()
    }

    /// Those of the clauses with any of these `names`.
    pub(crate) fn items<'d>(
        &'d self,
        names: &'d str,
    ) -> impl Iterator<Item = (&'d Clause, &'d Item)> {
        let clauses = self
            .own
            .iter()
            .chain(&self.clauses)
            .filter(move |clause| is_among(&clause.name, names));
        clauses.flat_map(|clause| clause.items.iter().map(move |item| (clause, item)))
    }
}
