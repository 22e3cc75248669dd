//! What callers hand over: a model as flat arrays, and columns of numbers.

use crate::Error;

/// One way in which splits read a column. Several inputs may share a column.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub column: usize,
    /// Round the value to single precision first.
    pub single: bool,
    /// After rounding, values in this closed range are missing, as NaN always is.
    pub missing: Option<(f64, f64)>,
}

/// One tree as arrays with an entry a node. Node 0 is the root; unreachable nodes are ignored.
#[derive(Clone, Copy, Debug)]
pub struct TreeSource<'a> {
    /// Negative at a leaf.
    pub left: &'a [i64],
    pub right: &'a [i64],
    pub input: &'a [i64],
    /// A value goes left if it is at most this.
    pub threshold: &'a [f64],
    pub missing_left: &'a [bool],
    /// The training weight that reached the node.
    pub cover: &'a [f64],
    /// Node by node, what a leaf adds to consecutive outputs from `first_output`.
    pub value: &'a [f64],
    pub first_output: usize,
    /// Splits on categories, sorted by node: a value goes left if, truncated, it is listed.
    pub sets: &'a [(usize, Vec<u32>)],
}

impl TreeSource<'_> {
    pub(crate) fn set(&self, node: usize) -> Option<&[u32]> {
        let found = self.sets.binary_search_by_key(&node, |(at, _)| *at).ok()?;
        Some(&self.sets[found].1)
    }

    /// Values a leaf, once the arrays are known to fit each other and the model's outputs.
    pub(crate) fn width(&self, tree: usize, outputs: usize) -> Result<usize, Error> {
        let fail = |fault| Err(Error::Tree { tree, fault });
        let nodes = self.left.len();
        if nodes == 0 || nodes > i32::MAX as usize {
            return fail("has no nodes, or too many");
        }
        let lengths = [
            self.right.len(),
            self.input.len(),
            self.threshold.len(),
            self.missing_left.len(),
            self.cover.len(),
        ];
        let width = self.value.len() / nodes;
        if lengths.iter().any(|&len| len != nodes) || width.max(1) * nodes != self.value.len() {
            return fail("has arrays of different lengths");
        }
        if self.first_output.saturating_add(width) > outputs {
            return fail("adds to an output that the model lacks");
        }
        if !self.sets.is_sorted_by(|a, b| a.0 < b.0) {
            return fail("lists its category sets out of order");
        }
        Ok(width)
    }
}

/// Columns of equal length.
pub trait Columns: Sync {
    fn count(&self) -> usize;
    fn rows(&self) -> usize;
    /// Fills `out` with the column's values from row `start`, with NaN for a null.
    fn read(&self, column: usize, start: usize, out: &mut [f64]);
}
