//! Small symmetric matrices.

use std::ops::{Index, IndexMut};

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    // Separate sums leave the compiler free to use vectors.
    let length = left.len().min(right.len());
    let (left, right) = (left[..length].as_chunks::<8>(), right[..length].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left.0.iter().zip(right.0) {
        for lane in 0..8 {
            sums[lane] += left[lane] * right[lane];
        }
    }
    sums.iter().sum::<f64>() + left.1.iter().zip(right.1).map(|(a, b)| a * b).sum::<f64>()
}

pub fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

pub fn pick(values: &[f64], chosen: &[usize]) -> Vec<f64> {
    chosen.iter().map(|&at| values[at]).collect()
}

/// Indexed by line, then by column.
#[derive(Clone)]
pub struct Square {
    size: usize,
    cells: Vec<f64>,
}

impl Index<usize> for Square {
    type Output = [f64];

    fn index(&self, line: usize) -> &[f64] {
        &self.cells[line * self.size..][..self.size]
    }
}

impl IndexMut<usize> for Square {
    fn index_mut(&mut self, line: usize) -> &mut [f64] {
        &mut self.cells[line * self.size..][..self.size]
    }
}

impl Square {
    pub fn zeros(size: usize) -> Self {
        Self { size, cells: vec![0.0; size * size] }
    }

    pub fn from_fn(size: usize, cell: impl Fn(usize, usize) -> f64) -> Self {
        let cell = &cell;
        let cells = (0..size).flat_map(|i| (0..size).map(move |j| cell(i, j))).collect();
        Self { size, cells }
    }

    pub fn set_pair(&mut self, i: usize, j: usize, value: f64) {
        self[i][j] = value;
        self[j][i] = value;
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.size).map(|line| dot(&self[line], vector)).collect()
    }

    /// Factors the chosen lines and columns, with `penalty` added to the diagonal.
    pub fn factor(&self, chosen: &[usize], penalty: f64) -> Cholesky {
        let mut lower = Self::zeros(chosen.len());
        for (i, &line) in chosen.iter().enumerate() {
            for (j, &column) in chosen[..i].iter().enumerate() {
                let rest = self[line][column] - dot(&lower[i][..j], &lower[j][..j]);
                lower[i][j] = rest / lower[j][j];
            }
            // In exact arithmetic no pivot is below the penalty.
            let rest = self[line][line] - dot(&lower[i][..i], &lower[i][..i]);
            lower[i][i] = (rest.max(0.0) + penalty).sqrt();
        }
        Cholesky(lower)
    }
}

pub struct Cholesky(Square);

impl Cholesky {
    pub fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        let lower = &self.0;
        for i in 0..lower.size {
            values[i] = (values[i] - dot(&lower[i][..i], &values[..i])) / lower[i][i];
        }
        for i in (0..lower.size).rev() {
            values[i] /= lower[i][i];
            let solved = values[i];
            add_scaled(&mut values[..i], -solved, &lower[i][..i]);
        }
        values
    }

    pub fn inverse(&self) -> Square {
        let size = self.0.size;
        let unit = |line| (0..size).map(|at| f64::from(at == line)).collect();
        Square { size, cells: (0..size).flat_map(|line| self.solve(unit(line))).collect() }
    }
}
