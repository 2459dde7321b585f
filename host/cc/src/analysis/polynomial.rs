//! Subscripts as sums of products of variables.

use std::collections::BTreeMap;

use crate::directive::VariableId;
use crate::syntax::{Kind, Node, Unit};

/// Longer ones are not worth following.
const MOST_TERMS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Symbol {
    Variable(VariableId),
    Constant(String),
}

/// The factor of each product of symbols. None is zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Polynomial(BTreeMap<Vec<Symbol>, i64>);

impl Polynomial {
    pub(super) fn number(value: i64) -> Self {
        Self((value != 0).then(|| (Vec::new(), value)).into_iter().collect())
    }

    /// `known` has the values of variables that only name an expression.
    pub(super) fn of(unit: &Unit, node: &Node, known: &BTreeMap<VariableId, Self>) -> Option<Self> {
        let (of, symbol) =
            (|node| Self::of(unit, node, known), |own| Self([(vec![own], 1)].into()));
        match (&node.kind, &node.children[..]) {
            _ if !node.ty.is_integer() => None,
            (&Kind::Integer(value), _) => Some(Self::number(value)),
            (Kind::Constant, _) => Some(symbol(Symbol::Constant(unit.squeezed(node)))),
            (&Kind::Variable(id), _) => {
                Some(known.get(&id).cloned().unwrap_or_else(|| symbol(Symbol::Variable(id))))
            }
            (Kind::Load | Kind::Parentheses, [inner]) => of(inner),
            (Kind::Conversion | Kind::Cast, [inner]) if node.ty.bytes() >= 4 => of(inner),
            (Kind::Unary(operator), [inner]) if operator == "-" => {
                Self::default().plus(&of(inner)?, -1)
            }
            (Kind::Binary(operator), [a, b]) => match operator.as_str() {
                "+" => of(a)?.plus(&of(b)?, 1),
                "-" => of(a)?.plus(&of(b)?, -1),
                "*" => of(a)?.times(&of(b)?),
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn plus(mut self, other: &Self, factor: i64) -> Option<Self> {
        for (symbols, own) in &other.0 {
            let sum = self.0.entry(symbols.clone()).or_default();
            *sum = sum.checked_add(own.checked_mul(factor)?)?;
        }
        self.0.retain(|_, factor| *factor != 0);
        (self.0.len() <= MOST_TERMS).then_some(self)
    }

    pub(super) fn times(&self, other: &Self) -> Option<Self> {
        self.0.iter().try_fold(Self::default(), |sum, (symbols, &factor)| {
            let terms = other.0.iter().map(|(more, &own)| {
                let mut all = [&symbols[..], more].concat();
                all.sort();
                (all, own)
            });
            sum.plus(&Self(terms.collect()), factor)
        })
    }

    pub(super) fn as_number(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.0
            .keys()
            .flatten()
            .filter_map(|symbol| if let Symbol::Variable(id) = symbol { Some(*id) } else { None })
    }

    /// Takes out the terms with `variable`, and gives what that is multiplied by.
    pub(super) fn take(&mut self, variable: VariableId) -> Self {
        let mut factor = Self::default();
        self.0.retain(|symbols, own| {
            let Some(at) = symbols.iter().position(|symbol| *symbol == Symbol::Variable(variable))
            else {
                return true;
            };
            factor.0.insert([&symbols[..at], &symbols[at + 1..]].concat(), *own);
            false
        });
        factor
    }

    /// As C of the type `long`.
    pub(super) fn written(&self, spell: &dyn Fn(VariableId) -> String) -> String {
        let terms = self.0.iter().map(|(symbols, factor)| {
            let factors = symbols.iter().map(|symbol| match symbol {
                &Symbol::Variable(id) => format!(" * (long){}", spell(id)),
                Symbol::Constant(text) => format!(" * (long){text}"),
            });
            format!(" + {factor}l{}", String::from_iter(factors))
        });
        format!("(0l{})", String::from_iter(terms))
    }

    /// Orders the strides of an array's dimensions.
    pub(super) fn magnitude(&self) -> Option<(usize, u64)> {
        self.0.iter().map(|(symbols, factor)| (symbols.len(), factor.unsigned_abs())).max()
    }
}
