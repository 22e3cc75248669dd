//! A small regression tree. A term contributes the steps that its splits take on the row's path.

use super::neighbourhood::{Design, Moments, Neighbourhood, Scores};
use super::{Estimate, Fit, Recipe};

const DEPTH: usize = 4;
/// Thresholds are sought between this many equal parts of a regressor's range.
const BINS: usize = 64;
/// In effective samples.
const LEAST_LEAF: f64 = 5.0;
/// A split must explain this share of the scores' variance.
const LEAST_GAIN: f64 = 1e-9;

struct Binned {
    term: usize,
    bins: Vec<u8>,
    /// The row's own bin, which may lie outside the range.
    row_bin: f64,
}

impl Binned {
    fn new(near: &Neighbourhood<impl Design>, regressor: usize, term: usize) -> Self {
        let mut gaps = vec![0.0; near.weights.len()];
        near.design.add_combination(&[regressor], &[1.0], &mut gaps);
        let (low, high) = gaps.iter().fold((f64::MAX, f64::MIN), |(a, b), &x| (a.min(x), b.max(x)));
        let bin = |gap: f64| (gap - low) / (high - low) * (BINS - 1) as f64 + 0.5;
        Self { term, bins: gaps.into_iter().map(|gap| bin(gap) as u8).collect(), row_bin: bin(0.0) }
    }
}

#[derive(Clone, Copy, Default)]
struct Node {
    weight: f64,
    sum: f64,
}

impl Node {
    fn plus(self, other: &Self) -> Self {
        Self { weight: self.weight + other.weight, sum: self.sum + other.sum }
    }

    fn mean(self) -> f64 {
        self.sum / self.weight
    }
}

struct Split<'a> {
    column: &'a Binned,
    /// Lower bins go left.
    threshold: f64,
    sides: [Node; 2],
    gain: f64,
}

struct Grower<'a> {
    columns: &'a [Binned],
    weights: &'a [f64],
    scores: &'a [f64],
    least_gain: f64,
    explained: f64,
    /// The term of each split on the row's path, and the node that it leads to.
    path: Vec<(usize, Node)>,
    /// For each point, how many of those splits send it the row's way.
    shared: Vec<usize>,
}

impl<'a> Grower<'a> {
    fn best_split(&self, points: &[usize]) -> Option<Split<'a>> {
        let mut best: Option<Split> = None;
        for column in self.columns {
            let mut bins = [Node::default(); BINS];
            for &point in points {
                let (weight, bin) = (self.weights[point], usize::from(column.bins[point]) % BINS);
                bins[bin] = bins[bin].plus(&Node { weight, sum: weight * self.scores[point] });
            }
            let filled: Vec<usize> = (0..BINS).filter(|&bin| bins[bin].weight > 0.0).collect();
            let (all, mut left) = (bins.iter().fold(Node::default(), Node::plus), Node::default());
            for pair in filled.windows(2) {
                left = left.plus(&bins[pair[0]]);
                let right = Node { weight: all.weight - left.weight, sum: all.sum - left.sum };
                let step = left.mean() - right.mean();
                let gain = step * step * left.weight * right.weight / all.weight;
                let to_beat = best.as_ref().map_or(self.least_gain, |best| best.gain);
                if left.weight.min(right.weight) >= LEAST_LEAF && gain > to_beat {
                    let threshold = (pair[0] + pair[1] + 1) as f64 / 2.0;
                    best = Some(Split { column, threshold, sides: [left, right], gain });
                }
            }
        }
        best
    }

    fn grow(&mut self, points: &[usize], depth: usize, holds_row: bool) {
        let Some(Split { column, threshold, sides, gain }) = self.best_split(points) else {
            return;
        };
        self.explained += gain;
        let (left, right): (Vec<_>, _) =
            points.iter().partition(|&&point| f64::from(column.bins[point]) < threshold);
        for (side, points) in [left, right].iter().enumerate() {
            let holds_row = holds_row && side == usize::from(column.row_bin >= threshold);
            if holds_row {
                self.path.push((column.term, sides[side]));
                points.iter().for_each(|&point| self.shared[point] += 1);
            }
            if depth + 1 < DEPTH {
                self.grow(points, depth + 1, holds_row);
            }
        }
    }
}

pub fn fit(
    near: &Neighbourhood<impl Design>,
    scores: &Scores,
    moments: &Moments,
    recipe: &Recipe,
    terms: &[usize],
) -> Fit {
    let binned = |regressor: usize| Binned::new(near, regressor, recipe.terms[regressor]);
    let columns: Vec<_> = recipe.regressors_of(terms).into_iter().map(binned).collect();
    let mut grower = Grower {
        columns: &columns,
        weights: &near.weights,
        scores: &scores.values,
        least_gain: if moments.total > 0.0 { LEAST_GAIN * moments.total } else { f64::MAX },
        explained: 0.0,
        path: Vec::new(),
        shared: vec![0; near.weights.len()],
    };
    grower.grow(&Vec::from_iter(0..near.weights.len()), 0, true);
    let root = Node { weight: near.size, sum: near.size * moments.mean_score };
    let nodes: Vec<Node> = [root].into_iter().chain(grower.path.iter().map(|s| s.1)).collect();

    let contribution = |&term: &usize| {
        // A contribution is a signed sum of the means on the path.
        let mut signs = vec![0.0; nodes.len()];
        for depth in (0..grower.path.len()).filter(|&depth| grower.path[depth].0 == term) {
            signs[depth] -= 1.0;
            signs[depth + 1] += 1.0;
        }
        let value = nodes.iter().zip(&signs).fold(0.0, |sum, (node, s)| sum + s * node.mean());
        (term, Estimate { value, std_error: error(near, scores, &grower.shared, &nodes, &signs) })
    };
    Fit {
        contributions: terms.iter().map(contribution).collect(),
        coefficients: vec![Estimate::default(); recipe.terms.len()],
        prediction: nodes[nodes.len() - 1].mean(),
        r2: moments.r2(grower.explained),
        ..Fit::default()
    }
}

/// The standard error of a signed sum of nested means, taking the splits as given.
fn error(
    near: &Neighbourhood<impl Design>,
    scores: &Scores,
    shared: &[usize],
    nodes: &[Node],
    signs: &[f64],
) -> f64 {
    // A sample's influence is `rate * score - shift`, summed over the nodes that hold it.
    let influence = nodes.iter().zip(signs).scan((0.0, 0.0), |(rate, shift), (node, sign)| {
        *rate += sign / node.weight;
        *shift += sign * node.mean() / node.weight;
        Some((*rate, *shift))
    });
    let influence: Vec<(f64, f64)> = influence.collect();
    let variance = |(point, &depth): (usize, &usize)| {
        let (rate, shift) = influence[depth];
        let mean = rate * scores.values[point] - shift;
        near.squared_weights[point] * (mean * mean + rate * rate * scores.variance(point))
    };
    shared.iter().enumerate().map(variance).sum::<f64>().sqrt()
}
