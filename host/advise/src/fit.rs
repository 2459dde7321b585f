//! Least squares on relative errors, over the few terms of a list that explain most.

/// A sum of some of the offered terms.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fit {
    /// The place of each chosen term in the list, and its factor.
    pub terms: Vec<(usize, f64)>,
    /// The root of the mean squared relative error, over the points that the terms leave free.
    pub error: f64,
}

impl Fit {
    /// The sum, given the value of each offered term.
    pub(crate) fn at(&self, term: impl Fn(usize) -> f64) -> f64 {
        self.terms.iter().map(|&(place, factor)| factor * term(place)).sum::<f64>().max(0.0)
    }
}

/// Every fit of `values` by at most `most` of `columns` that leaves a point over to judge it by.
pub(crate) fn candidates(columns: &[Vec<f64>], values: &[f64], most: usize) -> Vec<Fit> {
    // A zero has no relative error, so it is judged against the smallest other value.
    let floor = values.iter().copied().filter(|&value| value > 0.0).fold(f64::INFINITY, f64::min);
    if floor.is_infinite() {
        return vec![Fit::default()];
    }
    let scaled = |all: &[f64]| all.iter().zip(values).map(|(x, y)| x / y.max(floor)).collect();
    let (columns, goal): (Vec<Vec<f64>>, Vec<f64>) =
        (columns.iter().map(|column| scaled(column)).collect(), scaled(values));
    let most = most.min(values.len().saturating_sub(1)).max(1);
    let subsets = (1u32..1 << columns.len()).filter(|set| set.count_ones() as usize <= most);
    let fit = |set: u32| {
        let places: Vec<usize> = (0..columns.len()).filter(|place| set >> place & 1 == 1).collect();
        let (factors, squares) = solve(places.iter().map(|&place| &columns[place][..]), &goal)?;
        let error = (squares / (values.len() - places.len()).max(1) as f64).sqrt();
        Some(Fit { terms: places.into_iter().zip(factors).collect(), error })
    };
    subsets.filter_map(fit).collect()
}

/// The fit with the least `cost`.
pub(crate) fn best(fits: impl IntoIterator<Item = Fit>, cost: impl Fn(&Fit) -> f64) -> Fit {
    let none = Fit { terms: Vec::new(), error: 1.0 };
    fits.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(none)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Takes from `vector` its part along each of the orthonormal `basis`, and returns those parts.
fn project(vector: &mut [f64], basis: &[Vec<f64>]) -> Vec<f64> {
    let along = |unit: &Vec<f64>| {
        let part = dot(vector, unit);
        vector.iter_mut().zip(unit).for_each(|(own, unit)| *own -= part * unit);
        part
    };
    basis.iter().map(along).collect()
}

/// The factors and the sum of squared residuals, by modified Gram-Schmidt. Nothing, if one column
/// is a combination of the others.
fn solve<'a>(columns: impl Iterator<Item = &'a [f64]>, goal: &[f64]) -> Option<(Vec<f64>, f64)> {
    let (mut basis, mut triangle) = (Vec::new(), Vec::new());
    for column in columns {
        let mut rest = column.to_vec();
        let mut parts = project(&mut rest, &basis);
        let length = dot(&rest, &rest).sqrt();
        (length > 1e-9 * dot(column, column).sqrt()).then_some(())?;
        parts.push(length);
        triangle.push(parts);
        basis.push(rest.iter().map(|x| x / length).collect());
    }
    let mut residuals = goal.to_vec();
    let mut factors = project(&mut residuals, &basis);
    for (at, column) in triangle.iter().enumerate().rev() {
        factors[at] /= column[at];
        (0..at).for_each(|above| factors[above] -= column[above] * factors[at]);
    }
    Some((factors, dot(&residuals, &residuals)))
}

/// What makes a model pass through the points that it was fitted to: a factor that is measured
/// over modelled at each of them, moves geometrically between them, and stays level beyond.
#[derive(Clone, Debug, Default)]
pub(crate) struct Correction {
    /// The logarithms of each size and of its factor, by size.
    knots: Vec<(f64, f64)>,
}

impl Correction {
    pub(crate) fn new(sizes: &[f64], measured: &[f64], model: impl Fn(f64) -> f64) -> Self {
        let knots = sizes.iter().zip(measured).map(|(&n, value)| (n.ln(), (value / model(n)).ln()));
        Self { knots: knots.filter(|(_, factor)| factor.is_finite()).collect() }
    }

    pub(crate) fn at(&self, n: f64) -> f64 {
        let (before, after) = self.knots.split_at(self.knots.partition_point(|k| k.0 < n.ln()));
        match (before.last(), after.first()) {
            (Some(a), Some(b)) => a.1 + (b.1 - a.1) * (n.ln() - a.0) / (b.0 - a.0),
            (near, other) => near.or(other).map_or(0.0, |knot| knot.1),
        }
        .exp()
    }
}
