//! C's types, read from the way clang spells them.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::words::{bracketed, first_name, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Bool,
    Integer {
        bytes: u32,
        is_signed: bool,
    },
    Float {
        bytes: u32,
    },
    Complex {
        bytes: u32,
    },
    Record,
    Void,
    /// The device has no such type, or lays it out otherwise.
    Foreign,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Extent {
    Fixed(u64),
    /// With its expression.
    Variable(String),
    Unknown,
}

/// A type without typedefs, but for those that name a record.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Named { name: String, class: Class, is_const: bool },
    Pointer { to: Rc<Type>, is_restrict: bool, is_const: bool },
    Array(Rc<Type>, Extent),
    Function(Rc<Type>),
}

impl Type {
    pub(crate) fn class(&self) -> Option<Class> {
        if let Self::Named { class, .. } = self { Some(*class) } else { None }
    }

    pub(crate) fn is_pointer(&self) -> bool {
        matches!(self, Self::Pointer { .. })
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self.class(), Some(Class::Integer { .. }))
    }

    pub(crate) fn is_aggregate(&self) -> bool {
        matches!(self, Self::Array(..) | Self::Named { class: Class::Record, .. })
    }

    /// What it points to, or is an array of.
    pub(crate) fn inner(&self) -> Option<&Self> {
        match self {
            Self::Pointer { to: inner, .. } | Self::Array(inner, _) | Self::Function(inner) => {
                Some(inner)
            }
            Self::Named { .. } => None,
        }
    }

    /// Itself, and then each type inside it.
    pub(crate) fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |ty| ty.inner())
    }

    /// The first of those that is no array.
    pub(crate) fn element(&self) -> &Self {
        self.layers().find(|ty| !matches!(ty, Self::Array(..))).unwrap_or(self)
    }

    pub(crate) fn is_const(&self) -> bool {
        matches!(
            self.element(),
            Self::Named { is_const: true, .. } | Self::Pointer { is_const: true, .. }
        )
    }

    pub(crate) fn is_foreign(&self) -> bool {
        self.layers().any(|ty| ty.class() == Some(Class::Foreign))
    }

    /// How many elements it has, if that is a constant.
    pub(crate) fn count(&self) -> Option<u64> {
        match self {
            Self::Array(inner, Extent::Fixed(count)) => count.checked_mul(inner.count()?),
            Self::Array(..) => None,
            _ => Some(1),
        }
    }

    /// In bytes, for a scalar.
    pub(crate) fn bytes(&self) -> u32 {
        match self.class() {
            Some(Class::Bool) => 1,
            Some(
                Class::Integer { bytes, .. } | Class::Float { bytes } | Class::Complex { bytes },
            ) => bytes,
            _ => 8,
        }
    }

    /// A declaration of `declarator`, without qualifiers. `extent` spells a variable one, by its depth.
    pub(crate) fn declare(
        &self,
        declarator: &str,
        extent: &mut dyn FnMut(usize, &str) -> String,
    ) -> String {
        let mut text = declarator.to_owned();
        for (depth, layer) in self.layers().enumerate() {
            text = match layer {
                Self::Named { name, .. } => format!("{name} {text}"),
                Self::Pointer { .. } => format!("(*{text})"),
                Self::Array(_, Extent::Fixed(count)) => format!("{text}[{count}]"),
                Self::Array(_, Extent::Variable(own)) => format!("{text}[{}]", extent(depth, own)),
                Self::Array(_, Extent::Unknown) => format!("{text}[]"),
                Self::Function(_) => format!("{text}()"),
            };
        }
        text
    }

    /// The same, with extents as they were written.
    pub(crate) fn declaration(&self, declarator: &str) -> String {
        self.declare(declarator, &mut |_, own| own.into())
    }
}

/// The typedefs and the records that have been declared so far.
#[derive(Default)]
pub(super) struct Types {
    typedefs: FxHashMap<String, Rc<Type>>,
    known: FxHashMap<String, Rc<Type>>,
    foreign_records: FxHashSet<String>,
    /// The text of the last record without a tag, which stands for its name.
    unnamed: String,
}

impl Types {
    pub(super) fn add_typedef(&mut self, own: &str, spelling: &str) {
        let mut ty = self.parse(spelling);
        // clang spells a record without a tag as if the typedef's name were that.
        if let Type::Named { name, class, is_const } = &*ty
            && (name.contains('{') || names(name).nth(1) == Some(own))
        {
            let is_unnamed_foreign = self.foreign_records.remove("");
            let class = if is_unnamed_foreign { Class::Foreign } else { *class };
            ty = Rc::new(Type::Named { name: own.into(), class, is_const: *is_const });
        }
        self.typedefs.insert(own.into(), ty);
        self.known.clear();
    }

    pub(super) fn add_record(&mut self, tag: &str, text: &str, is_foreign: bool) {
        self.foreign_records.remove(tag);
        self.foreign_records.extend(is_foreign.then(|| tag.to_owned()));
        if tag.is_empty() {
            self.unnamed = format!("{text}\n");
        }
        self.known.clear();
    }

    pub(super) fn parse(&mut self, spelling: &str) -> Rc<Type> {
        if let Some(known) = self.known.get(spelling) {
            return known.clone();
        }
        let (base, declarator) = self.base(spelling);
        let ty = derived(base, declarator);
        self.known.insert(spelling.into(), ty.clone());
        ty
    }

    /// The type that the specifiers of `spelling` name, and what follows them.
    fn base<'s>(&self, spelling: &'s str) -> (Rc<Type>, &'s str) {
        let (mut words, mut rest, mut qualifiers) = (Vec::new(), spelling, Vec::new());
        let mut is_unnamed = false;
        loop {
            let (word, after) = first_name(rest.trim_start_matches(':'));
            let inside = bracketed(after, '(');
            let is_of_word = ["_Atomic", "__attribute__", "typeof", "_BitInt"].contains(&word);
            rest = match (word, inside) {
                (_, Some((what, after)))
                    if what.starts_with("unnamed") || what.starts_with("anonymous") =>
                {
                    is_unnamed = true;
                    after
                }
                (_, Some((_, after))) if is_of_word => after,
                ("", _) => break,
                _ => after,
            };
            let is_qualifier = ["const", "volatile", "restrict", "__restrict"].contains(&word);
            if is_qualifier { &mut qualifiers } else { &mut words }.push(word);
        }
        // A product of `I` and a value keeps the name of its typedef.
        if let ["_Complex", part] = words[..]
            && let Some(Type::Named { name, .. }) = self.typedefs.get(part).map(Rc::as_ref)
        {
            words.splice(1.., name.split(' '));
        }
        let ty = match self.typedefs.get(&words.join(" ")) {
            Some(ty) => ty.clone(),
            None => {
                let class = self.class(&words, is_unnamed);
                let name = match class {
                    Class::Record if is_unnamed => self.unnamed.clone(),
                    _ if is_unnamed => "int".into(),
                    _ => words.join(" "),
                };
                Rc::new(Type::Named { name, class, is_const: false })
            }
        };
        (qualified(ty, &qualifiers), rest)
    }

    fn class(&self, words: &[&str], is_unnamed: bool) -> Class {
        let has = |word| words.contains(&word);
        let integer = |bytes| Class::Integer { bytes, is_signed: !has("unsigned") };
        let real = if has("float") { 4 } else { 8 };
        let known =
            ["signed", "unsigned", "char", "short", "int", "long", "float", "double", "_Complex"];
        match words {
            ["struct" | "union", ..] if is_unnamed && self.foreign_records.contains("") => {
                Class::Foreign
            }
            ["struct" | "union", tag] if self.foreign_records.contains(*tag) => Class::Foreign,
            ["struct" | "union", ..] => Class::Record,
            ["enum", ..] => integer(4),
            ["void"] => Class::Void,
            ["_Bool" | "bool"] => Class::Bool,
            _ if words.iter().any(|word| !known.contains(word)) || has("long") && has("double") => {
                Class::Foreign
            }
            _ if has("_Complex") && (has("float") || has("double")) => {
                Class::Complex { bytes: 2 * real }
            }
            _ if has("_Complex") => Class::Foreign,
            _ if has("float") || has("double") => Class::Float { bytes: real },
            _ if has("char") => integer(1),
            _ if has("short") => integer(2),
            _ => integer(if has("long") { 8 } else { 4 }),
        }
    }
}

fn qualified(ty: Rc<Type>, qualifiers: &[&str]) -> Rc<Type> {
    let mut own = (*ty).clone();
    match &mut own {
        Type::Named { is_const, .. } => *is_const |= qualifiers.contains(&"const"),
        Type::Pointer { is_restrict, is_const, .. } => {
            *is_const |= qualifiers.contains(&"const");
            *is_restrict |= qualifiers.iter().any(|word| word.ends_with("restrict"));
        }
        Type::Array(inner, _) => *inner = qualified(inner.clone(), qualifiers),
        Type::Function(_) => {}
    }
    own.into()
}

/// What the abstract `declarator` makes of `base`.
fn derived(base: Rc<Type>, declarator: &str) -> Rc<Type> {
    let declarator = declarator.trim_start();
    if let Some(rest) = declarator.strip_prefix('*') {
        let (qualifiers, rest) = rest.split_at(rest.find(['*', '(', '[']).unwrap_or(rest.len()));
        let pointer = Rc::new(Type::Pointer { to: base, is_restrict: false, is_const: false });
        return derived(qualified(pointer, &Vec::from_iter(names(qualifiers))), rest);
    }
    match (bracketed(declarator, '('), bracketed(declarator, '[')) {
        (Some((inner, rest)), _) if inner.starts_with('*') => derived(derived(base, rest), inner),
        (Some(_), _) => Rc::new(Type::Function(base)),
        (_, Some((extent, rest))) => {
            let extent = match extent.parse() {
                Ok(count) => Extent::Fixed(count),
                Err(_) if extent.is_empty() => Extent::Unknown,
                Err(_) => Extent::Variable(extent.into()),
            };
            Rc::new(Type::Array(derived(base, rest), extent))
        }
        _ => base,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarators_nest_as_in_c() {
        let mut types = Types::default();
        types.add_typedef("row", "unsigned long[4]");
        for (spelling, declared) in [
            ("const row *restrict", "unsigned long (*x)[4]"),
            ("double *(*)[n + 1][2]", "double (*(*x)[n + 1][2])"),
            ("struct s[3][]", "struct s x[3][]"),
        ] {
            assert_eq!(types.parse(spelling).declaration("x"), declared);
        }
        assert!(
            types.parse("const row").is_const()
                && types.parse("_Complex long double *").is_foreign()
        );
    }
}
