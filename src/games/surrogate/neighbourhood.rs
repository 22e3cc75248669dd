//! The weighted points around one row, and the moments from which a surrogate is chosen.

use super::matrix::{Square, dot};
use super::{Fit, Recipe, ridge, select, tree};

/// A variance below this share of the mean square is rounding error.
const CONSTANT: f64 = 1e-11;

/// The gaps between the row and each point.
pub trait Design {
    /// Weighted sums of the products of the chosen gaps, with a constant 1 as the last of them.
    fn products(&self, chosen: &[usize], weights: &[f64]) -> Square;
    /// Every gap's weighted sum.
    fn sums(&self, weights: &[f64]) -> Vec<f64>;
    /// Adds a linear combination of the chosen gaps to each point's total.
    fn add_combination(&self, chosen: &[usize], coefficients: &[f64], totals: &mut [f64]);
}

/// One output's scores.
pub struct Scores {
    /// Already subtracted from `values`, so that their squares keep their precision.
    pub offset: f64,
    pub values: Vec<f64>,
    /// Where a point stands for several samples, the variance of their scores. Otherwise empty.
    pub variances: Vec<f64>,
}

impl Scores {
    pub fn of(mut values: Vec<f64>, offset: f64) -> Self {
        values.iter_mut().for_each(|value| *value -= offset);
        Self { offset, values, variances: Vec::new() }
    }

    pub fn variance(&self, point: usize) -> f64 {
        self.variances.get(point).copied().unwrap_or(0.0)
    }
}

pub struct Neighbourhood<D> {
    pub design: D,
    /// For each point, the sum of its samples' weights and the sum of their squares.
    pub weights: Vec<f64>,
    pub squared_weights: Vec<f64>,
    /// The effective number of samples, which is also the sum of the weights.
    pub size: f64,
}

/// Weighted sums of products about the means, for the regressors and one output.
pub struct Moments<'a> {
    pub mean_gaps: &'a [f64],
    pub scatter: &'a Square,
    pub mean_score: f64,
    /// Of each regressor with the scores.
    pub cross: Vec<f64>,
    /// Of the scores with themselves.
    pub total: f64,
}

impl Moments<'_> {
    pub fn r2(&self, explained: f64) -> f64 {
        if self.total > 0.0 { (explained / self.total).min(1.0) } else { 1.0 }
    }
}

impl<D: Design> Neighbourhood<D> {
    /// `counts` are the samples behind each point, or empty if there is one. Weights may have any
    /// scale: a penalty of 1 always counts for as much as one sample.
    pub fn new(design: D, mut weights: Vec<f64>, counts: &[f64]) -> Self {
        let mut squared_weights: Vec<f64> = weights.iter().map(|weight| weight * weight).collect();
        for values in [&mut weights, &mut squared_weights] {
            values.iter_mut().zip(counts).for_each(|(value, count)| *value *= count);
        }
        let (sum, squares) = (total(&weights), total(&squared_weights));
        let scale = if squares > 0.0 { sum / squares } else { 0.0 };
        weights.iter_mut().for_each(|weight| *weight *= scale);
        squared_weights.iter_mut().for_each(|square| *square *= scale * scale);
        Self { design, weights, squared_weights, size: sum * scale }
    }

    /// A surrogate for each output.
    pub fn fit(
        &self,
        outputs: impl Iterator<Item = Scores>,
        recipe: &Recipe,
        multipliers: &[f64],
    ) -> Vec<Fit> {
        let (mean_gaps, scatter) = self.scatter(multipliers.len());
        let widest = (0..multipliers.len()).map(|at| scatter[at][at]).fold(0.0, f64::max);
        let fit = |(output, scores): (usize, Scores)| {
            let moments = self.moments(&mean_gaps, &scatter, &scores);
            let terms = select::choose(&moments, recipe, multipliers);
            let mut fit = if recipe.tree {
                tree::fit(self, &scores, &moments, recipe, &terms)
            } else {
                ridge::fit(self, (output, &scores), &moments, recipe, &terms, multipliers)
            };
            fit.prediction += scores.offset;
            fit.contributions.sort_by(|a, b| b.1.value.abs().total_cmp(&a.1.value.abs()));
            Fit { neighbours: self.size, evidence: widest / recipe.penalty, ..fit }
        };
        outputs.enumerate().map(fit).collect()
    }

    fn scatter(&self, regressors: usize) -> (Vec<f64>, Square) {
        let raw = self.design.products(&Vec::from_iter(0..regressors), &self.weights);
        let sums = &raw[regressors][..regressors];
        let means: Vec<f64> = sums.iter().map(|sum| sum / self.size).collect();
        let centred = |i: usize, j: usize| raw[i][j] - sums[i] * means[j];
        let varies = Vec::from_iter((0..regressors).map(|i| centred(i, i) > CONSTANT * raw[i][i]));
        let cell = |i: usize, j: usize| if varies[i] && varies[j] { centred(i, j) } else { 0.0 };
        let scatter = Square::from_fn(regressors, cell);
        (means, scatter)
    }

    fn moments<'a>(
        &self,
        mean_gaps: &'a [f64],
        scatter: &'a Square,
        scores: &Scores,
    ) -> Moments<'a> {
        let mean_score = dot(&self.weights, &scores.values) / self.size;
        let pairs = self.weights.iter().zip(&scores.values);
        let weighted: Vec<f64> = pairs.map(|(w, score)| w * (mean_score - score)).collect();
        let mut cross = self.design.sums(&weighted);
        for (regressor, cross) in cross.iter_mut().enumerate() {
            if scatter[regressor][regressor] == 0.0 {
                *cross = 0.0;
            }
        }
        let total = dot(&self.weights, &scores.variances) - dot(&weighted, &scores.values);
        let varies = total > CONSTANT * self.size * mean_score * mean_score;
        Moments { mean_gaps, scatter, mean_score, cross, total: if varies { total } else { 0.0 } }
    }
}

fn total(values: &[f64]) -> f64 {
    values.chunks(256).map(|chunk| dot(chunk, &[1.0; 256])).sum()
}
