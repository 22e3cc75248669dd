//! Gaps that are 0 or 1, packed several to a byte.
//!
//! A *plane* holds `BITS` regressors of every point. One histogram over a pair of planes gives
//! `BITS`² weighted products for one addition a point, and is small enough for the fastest cache.

use std::borrow::Cow;

use super::matrix::{Square, add_scaled};
use super::neighbourhood::Design;

pub const BITS: usize = 6;
const PATTERNS: usize = 1 << BITS;

#[derive(Clone)]
pub struct Bits {
    pub planes: Vec<Vec<u8>>,
    pub regressors: usize,
}

impl Bits {
    pub fn zeros(regressors: usize, points: usize) -> Self {
        Self { planes: vec![vec![0; points]; regressors.div_ceil(BITS)], regressors }
    }

    /// Sets a regressor's gaps, from point `start` on.
    pub fn set(&mut self, regressor: usize, start: usize, gaps: impl Iterator<Item = bool>) {
        let bit = 1 << (regressor % BITS);
        for (pattern, gap) in self.planes[regressor / BITS][start..].iter_mut().zip(gaps) {
            *pattern |= if gap { bit } else { 0 };
        }
    }

    fn points(&self) -> usize {
        self.planes.first().map_or(0, Vec::len)
    }

    /// How many gaps each point has.
    pub fn counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.points()];
        for planes in self.planes.chunks(usize::from(u8::MAX) / BITS) {
            // Bytes are counted many at a time, for as long as they cannot overflow.
            let mut bytes = vec![0_u8; self.points()];
            for plane in planes {
                bytes
                    .iter_mut()
                    .zip(plane)
                    .for_each(|(sum, pattern)| *sum += pattern.count_ones() as u8);
            }
            counts.iter_mut().zip(bytes).for_each(|(count, byte)| *count += u32::from(byte));
        }
        counts
    }

    /// `chosen` is in increasing order.
    fn only(&self, chosen: &[usize]) -> Cow<'_, Self> {
        if chosen.len() == self.regressors {
            return Cow::Borrowed(self);
        }
        let mut only = Self::zeros(chosen.len(), self.points());
        for (place, regressor) in chosen.iter().enumerate() {
            let bit = 1 << (regressor % BITS);
            only.set(
                place,
                0,
                self.planes[regressor / BITS].iter().map(|pattern| pattern & bit != 0),
            );
        }
        Cow::Owned(only)
    }
}

fn index(pattern: u8) -> usize {
    usize::from(pattern) % PATTERNS
}

fn histogram(plane: &[u8], weights: &[f64]) -> [f64; PATTERNS] {
    // Neighbouring points often share a pattern, and would wait for each other in one table.
    let mut tables = [[0.0; PATTERNS]; 4];
    let (patterns, weights) = (plane.as_chunks::<4>(), weights.as_chunks::<4>());
    for (patterns, weights) in patterns.0.iter().zip(weights.0) {
        for lane in 0..4 {
            tables[lane][index(patterns[lane])] += weights[lane];
        }
    }
    for (&pattern, weight) in patterns.1.iter().zip(weights.1) {
        tables[0][index(pattern)] += weight;
    }
    std::array::from_fn(|pattern| tables.iter().map(|table| table[pattern]).sum())
}

fn add_pairs(first: &[u8], second: &[u8], weights: &[f64], table: &mut [f64]) {
    const CHUNK: usize = 256;
    let (table, mut cells) = (&mut table[..PATTERNS * PATTERNS], [0_u16; CHUNK]);
    let chunks = first.chunks(CHUNK).zip(second.chunks(CHUNK)).zip(weights.chunks(CHUNK));
    for ((first, second), weights) in chunks {
        // Apart from the additions, this loop runs on vectors.
        for ((cell, &first), &second) in cells.iter_mut().zip(first).zip(second) {
            *cell = u16::from(first) << BITS | u16::from(second);
        }
        for (&cell, weight) in cells.iter().zip(weights) {
            table[usize::from(cell) % (PATTERNS * PATTERNS)] += weight;
        }
    }
}

/// For each bit, the sum of the lines whose index has it. The sum of all is left in the first.
fn fold<const N: usize>(lines: &mut [[f64; N]; PATTERNS]) -> [[f64; N]; BITS] {
    let mut sums = [[0.0; N]; BITS];
    for bit in (0..BITS).rev() {
        let (without, with) = lines[..2 << bit].split_at_mut(1 << bit);
        for (without, with) in without.iter_mut().zip(with) {
            add_scaled(&mut sums[bit], 1.0, with);
            add_scaled(without, 1.0, with);
        }
    }
    sums
}

fn bit_sums(histogram: [f64; PATTERNS]) -> [f64; BITS] {
    fold(&mut histogram.map(|weight| [weight])).map(|[sum]| sum)
}

impl Design for Bits {
    fn products(&self, chosen: &[usize], weights: &[f64]) -> Square {
        let (only, one) = (self.only(chosen), chosen.len());
        let mut products = Square::zeros(one + 1);
        let set_block = |products: &mut Square, a: usize, b: usize, lines: [_; BITS]| {
            for (i, line) in (a * BITS..one).zip(lines) {
                for (j, sum) in (b * BITS..one).zip(bit_sums(line)) {
                    products.set_pair(i, j, sum);
                }
            }
        };
        for (b, second) in only.planes.iter().enumerate() {
            let mut marginal = None;
            for (a, first) in only.planes[..b].iter().enumerate() {
                let mut table = [[0.0; PATTERNS]; PATTERNS];
                add_pairs(first, second, weights, table.as_flattened_mut());
                set_block(&mut products, a, b, fold(&mut table));
                marginal = Some(table[0]);
            }
            let marginal = marginal.unwrap_or_else(|| histogram(second, weights));
            let having =
                |bit: usize| std::array::from_fn(|at| marginal[at] * (at >> bit & 1) as f64);
            set_block(&mut products, b, b, std::array::from_fn(having));
            products[one][one] = marginal.iter().sum();
        }
        for regressor in 0..one {
            products.set_pair(regressor, one, products[regressor][regressor]);
        }
        products
    }

    fn sums(&self, weights: &[f64]) -> Vec<f64> {
        let sums = self.planes.iter().flat_map(|plane| bit_sums(histogram(plane, weights)));
        sums.take(self.regressors).collect()
    }

    fn add_combination(&self, chosen: &[usize], coefficients: &[f64], totals: &mut [f64]) {
        for (plane, coefficients) in self.only(chosen).planes.iter().zip(coefficients.chunks(BITS))
        {
            let mut table = [0.0; PATTERNS];
            for (bit, coefficient) in coefficients.iter().enumerate() {
                for lower in 0..1 << bit {
                    table[lower | 1 << bit] = table[lower] + coefficient;
                }
            }
            totals
                .iter_mut()
                .zip(plane)
                .for_each(|(total, &pattern)| *total += table[index(pattern)]);
        }
    }
}
