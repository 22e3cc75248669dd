//! LIME: each row weighs one shared sample by its distance, and is fitted to it.

use std::ops::Range;

use super::bits::Bits;
use super::dense::Dense;
use super::merge::{self, Line};
use super::neighbourhood::{Neighbourhood, Scores};
use super::{Error, Fit, Grid, Recipe, Watch, each_row, ensure};

/// Rows or samples. Every grid has an entry for each of them on every line.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    /// The first regressors: whether a sample has the row's code.
    pub codes: Grid<'a, u8>,
    /// The other regressors.
    pub values: Grid<'a, f64>,
    /// For Gower's distance: columns on a scale where a difference of 1 is the most that counts.
    pub places: Grid<'a, f32>,
    /// A line for each output.
    pub scores: Grid<'a, f64>,
}

impl Table<'_> {
    fn len(&self) -> usize {
        self.codes.length
    }

    fn shape(&self) -> Result<[usize; 4], Error> {
        let lengths = [self.values.length, self.places.length, self.scores.length];
        ensure(lengths == [self.len(); 3], "lengths")?;
        Ok([self.codes.lines, self.values.lines, self.places.lines, self.scores.lines])
    }
}

pub struct Sample<'a> {
    pub shared: Table<'a>,
    /// Further samples, of which row `r` has `starts[r]..starts[r + 1]` to itself.
    pub extra: Table<'a>,
    pub starts: &'a [usize],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Distance {
    Euclidean,
    /// Between a sample's matches and the row's, which are all ones.
    Cosine,
    Gower,
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub distance: Distance,
    /// The standard deviation of a Gaussian kernel. Without one, a weight is 1 less the distance.
    pub bandwidth: Option<f64>,
}

impl Kernel {
    /// Turns squared distances into weights. Gaussian ones are relative to that at `nearest`.
    fn weigh(self, mut squares: Vec<f64>, nearest: f64) -> Vec<f64> {
        for square in &mut squares {
            *square = match self.bandwidth {
                Some(width) => (0.5 * (nearest - *square).min(0.0) / width / width).exp(),
                None => (1.0 - square.sqrt()).max(0.0),
            };
        }
        squares
    }

    fn weights(self, squares: Vec<f64>) -> Vec<f64> {
        let nearest = squares.iter().copied().fold(f64::INFINITY, f64::min);
        self.weigh(squares, nearest)
    }

    /// Weights where the distance depends only on the number of codes that differ.
    fn bit_weights(self, bits: &Bits) -> Vec<f64> {
        let square = |count: usize| match self.distance {
            Distance::Cosine => {
                (1.0 - (1.0 - count as f64 / bits.regressors as f64).sqrt()).powi(2)
            }
            _ => count as f64,
        };
        let counts = bits.counts();
        let nearest = square(counts.iter().min().map_or(0, |&count| count as usize));
        let weights = self.weigh((0..=bits.regressors).map(square).collect(), nearest);
        counts.into_iter().map(|count| weights[count as usize]).collect()
    }
}

/// One row and its samples.
struct Around<'a> {
    rows: Table<'a>,
    row: usize,
    shared: Table<'a>,
    extra: Table<'a>,
    extra_range: Range<usize>,
}

impl<'a> Around<'a> {
    fn len(&self) -> usize {
        self.shared.len() + self.extra_range.len()
    }

    fn lines<T: Copy>(&self, grid: fn(&Table<'a>) -> Grid<'a, T>) -> Vec<Line<'a, T>> {
        let (rows, shared, extra) = (grid(&self.rows), grid(&self.shared), grid(&self.extra));
        let runs = |at: usize| [shared.line(at), &extra.line(at)[self.extra_range.clone()]];
        (0..rows.lines).map(|at| (rows.line(at)[self.row], runs(at))).collect()
    }

    fn bits(&self) -> Bits {
        let mut bits = Bits::zeros(self.rows.codes.lines, self.len());
        for (regressor, (row_code, runs)) in self.lines(|table| table.codes).into_iter().enumerate()
        {
            for (start, codes) in [0, self.shared.len()].into_iter().zip(runs) {
                bits.set(regressor, start, codes.iter().map(|&code| code != row_code));
            }
        }
        bits
    }

    fn dense(&self) -> Dense {
        let codes =
            self.lines(|table| table.codes).into_iter().map(|(row_code, [shared, extra])| {
                shared.iter().chain(extra).map(|&code| f64::from(code != row_code)).collect()
            });
        let values =
            self.lines(|table| table.values).into_iter().map(|(row_value, [shared, extra])| {
                shared.iter().chain(extra).map(|value| row_value - value).collect()
            });
        Dense(codes.chain(values).collect())
    }

    fn gower_squares(&self) -> Vec<f64> {
        let (mut sums, columns) = (vec![0.0_f32; self.len()], self.rows.places.lines);
        for (row_place, runs) in self.lines(|table| table.places) {
            for (start, places) in [0, self.shared.len()].into_iter().zip(runs) {
                for (sum, place) in sums[start..].iter_mut().zip(places) {
                    *sum += (place - row_place).abs().min(1.0);
                }
            }
        }
        sums.into_iter().map(|sum| (f64::from(sum) / columns as f64).powi(2)).collect()
    }

    fn outputs(&self) -> impl Iterator<Item = Scores> {
        let lines = self.lines(|table| table.scores);
        lines.into_iter().map(|(row_score, runs)| Scores::of(runs.concat(), row_score))
    }

    fn fit(&self, kernel: Kernel, recipe: &Recipe, multipliers: &[f64]) -> Vec<Fit> {
        let gower = (kernel.distance == Distance::Gower).then(|| self.gower_squares());
        if self.rows.values.lines > 0 {
            let dense = self.dense();
            let squares = gower.unwrap_or_else(|| {
                let mut squares = vec![0.0; self.len()];
                for gaps in &dense.0 {
                    squares.iter_mut().zip(gaps).for_each(|(square, gap)| *square += gap * gap);
                }
                squares
            });
            let near = Neighbourhood::new(dense, kernel.weights(squares), &[]);
            near.fit(self.outputs(), recipe, multipliers)
        } else if gower.is_none() && multipliers.len() <= merge::MOST_REGRESSORS {
            let (bits, counts, scores) =
                merge::merge(&self.lines(|table| table.codes), &self.lines(|table| table.scores));
            let weights = kernel.bit_weights(&bits);
            Neighbourhood::new(bits, weights, &counts).fit(scores.into_iter(), recipe, multipliers)
        } else {
            let bits = self.bits();
            let weights = gower.map_or_else(|| kernel.bit_weights(&bits), |g| kernel.weights(g));
            Neighbourhood::new(bits, weights, &[]).fit(self.outputs(), recipe, multipliers)
        }
    }
}

/// A fit for each row and output. `multipliers` has a line for each row.
pub fn fit_table(
    sample: &Sample,
    rows: Table,
    multipliers: Grid<f64>,
    kernel: Kernel,
    recipe: &Recipe,
    watch: Watch,
) -> Result<Vec<Fit>, Error> {
    let Sample { shared, extra, starts } = *sample;
    let shape @ [codes, values, _, outputs] = rows.shape()?;
    ensure(shared.shape()? == shape && extra.shape()? == shape, "columns")?;
    recipe.check(multipliers, codes + values, outputs)?;
    ensure(multipliers.lines == rows.len() && starts.len() == rows.len() + 1, "rows")?;
    ensure(starts.is_sorted() && starts[rows.len()] <= extra.len(), "extra samples")?;
    each_row(rows.len(), watch, |row| {
        let around = Around { rows, row, shared, extra, extra_range: starts[row]..starts[row + 1] };
        around.fit(kernel, recipe, multipliers.line(row))
    })
}
