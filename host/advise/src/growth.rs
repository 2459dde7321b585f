//! A count as a function of the size.

use bbprof_text::units;

use crate::fit::{Correction, Fit, best, candidates};

/// The power of n, whether log₂ n multiplies it, and how that is written. By rate of growth.
const TERMS: [(f64, bool, &str); 10] = [
    (0.0, false, ""),
    (0.0, true, "log₂ n"),
    (0.5, false, "√n"),
    (1.0, false, "n"),
    (1.0, true, "n log₂ n"),
    (1.5, false, "n√n"),
    (2.0, false, "n²"),
    (2.0, true, "n² log₂ n"),
    (3.0, false, "n³"),
    (4.0, false, "n⁴"),
];

/// An error that only rounding explains.
const EXACT: f64 = 1e-9;
/// An error that no further term is worth mending.
const CLOSE: f64 = 0.01;
/// The most that an inexact formula subtracts at the largest size, over its value there.
const FADED: f64 = 0.1;

fn term(place: usize, n: f64) -> f64 {
    let (power, has_log, _) = TERMS[place];
    n.powf(power) * if has_log { n.log2() } else { 1.0 }
}

fn is_plain(place: usize) -> bool {
    TERMS[place].0.fract() == 0.0 && !TERMS[place].1
}

#[derive(Clone, Debug)]
pub(crate) struct Growth {
    fit: Fit,
    correction: Correction,
}

impl Growth {
    pub(crate) fn new(sizes: &[f64], counts: &[f64]) -> Self {
        let column = |place| sizes.iter().map(|&n| term(place, n)).collect();
        let columns: Vec<Vec<f64>> = (0..TERMS.len()).map(column).collect();
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        // Only a polynomial has a reason to subtract, as (n - 2)² does. Unless it is exact, what it
        // subtracts must fade, or high powers would cancel to imitate a step, and soar beyond it.
        let may_subtract = |fit: &Fit| {
            let taken = fit.terms.iter().map(|t| (-t.1).max(0.0) * term(t.0, largest)).sum::<f64>();
            fit.terms.iter().all(|t| is_plain(t.0))
                && (fit.error < EXACT || taken <= FADED * fit.at(|place| term(place, largest)))
        };
        let is_sane = |fit: &Fit| {
            fit.terms.last().is_none_or(|leading| leading.1 > 0.0)
                && (fit.terms.iter().all(|t| t.1 > 0.0) || may_subtract(fit))
        };
        // Among so many terms, some fit a few points by chance. So each has to earn its place.
        let cost = |fit: &Fit| {
            let error =
                if fit.error < EXACT { EXACT } else { fit.error.max(CLOSE) + fit.error / 9.0 };
            error * fit.terms.iter().map(|t| if is_plain(t.0) { 2.0 } else { 4.0 }).product::<f64>()
        };
        let fit = best(candidates(&columns, counts, 4).into_iter().filter(is_sane), cost);
        let correction = Correction::new(sizes, counts, |n| fit.at(|place| term(place, n)));
        Self { fit, correction }
    }

    /// The count at any size. At those that were measured, it is what was counted.
    pub(crate) fn at(&self, n: f64) -> f64 {
        self.fit.at(|place| term(place, n)) * self.correction.at(n)
    }

    /// The relative error of the formula, or zero if it gives every count.
    pub(crate) fn error(&self) -> f64 {
        if self.fit.error < EXACT { 0.0 } else { self.fit.error }
    }

    /// Each term as it is written, with its factor, the fastest growing first.
    pub(crate) fn terms(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.fit.terms.iter().rev().map(|&(place, factor)| (TERMS[place].2, factor))
    }

    /// The fastest growing term at `n`, without its factor.
    pub(crate) fn leading(&self, n: f64) -> f64 {
        self.fit.terms.last().map_or(0.0, |&(place, _)| term(place, n))
    }
}

impl std::fmt::Display for Growth {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = String::new();
        for (name, factor) in self.terms() {
            if !text.is_empty() {
                text += if factor < 0.0 { " − " } else { " + " };
            }
            let factor = factor.abs();
            let is_whole = (factor - factor.round()).abs() < 1e-4 * factor.min(100.0);
            let number = match factor {
                _ if is_whole && self.error() == 0.0 => units::exact(factor.round() as u128),
                100.0.. => units::count(factor.round() as u128),
                0.01.. => units::decimal(factor),
                _ => format!("{factor:.2e}"),
            };
            text += if number == "1" && !name.is_empty() {
                name.into()
            } else {
                format!("{number} {name}")
            }
            .trim_end();
        }
        f.write_str(if text.is_empty() { "0" } else { &text })
    }
}
