//! Sets of cells. All the levers' cells are numbered end to end.

use std::ops::Range;

/// Consecutive cells. A test on a number usually passes one run, whatever the number of cells.
pub(super) type Run = Range<u32>;

/// The cells that are in both of two sorted lists of runs.
pub(super) fn intersect(mut first: &[Run], mut second: &[Run]) -> Vec<Run> {
    let mut both = Vec::new();
    while let ([a, rest_a @ ..], [b, rest_b @ ..]) = (first, second) {
        let run = a.start.max(b.start)..a.end.min(b.end);
        if !run.is_empty() {
            both.push(run);
        }
        if a.end < b.end { first = rest_a } else { second = rest_b }
    }
    both
}

/// A bit for each cell. With at least one cell of each lever, it is a box.
#[derive(Clone)]
pub(super) struct CellSet(pub Vec<u64>);

impl CellSet {
    pub fn empty(cells: usize) -> Self {
        Self(vec![0; cells.div_ceil(64)])
    }

    #[inline]
    pub fn has(&self, cell: usize) -> bool {
        self.0[cell / 64] >> (cell % 64) & 1 == 1
    }

    #[inline]
    pub fn flip(&mut self, cell: usize) {
        self.0[cell / 64] ^= 1 << (cell % 64);
    }

    /// The members of a word that lie in `run`, which must reach into it.
    #[inline]
    fn word(&self, at: u32, run: &Run) -> u64 {
        let from = !0 << run.start.saturating_sub(64 * at);
        self.0[at as usize] & from & (!0 >> (64 * at + 64).saturating_sub(run.end))
    }

    #[inline]
    fn words(run: &Run) -> Range<u32> {
        if run.is_empty() { 0..0 } else { run.start / 64..run.end.div_ceil(64) }
    }

    #[inline]
    pub fn each(&self, run: &Run, mut visit: impl FnMut(usize)) {
        for at in Self::words(run) {
            let mut word = self.word(at, run);
            while word != 0 {
                visit((64 * at + word.trailing_zeros()) as usize);
                word &= word - 1;
            }
        }
    }

    #[inline]
    pub fn retain(&mut self, run: &Run, mut keep: impl FnMut(usize) -> bool) {
        for at in Self::words(run) {
            let mut word = self.word(at, run);
            while word != 0 {
                let cell = (64 * at + word.trailing_zeros()) as usize;
                if !keep(cell) {
                    self.flip(cell);
                }
                word &= word - 1;
            }
        }
    }

    #[inline]
    pub fn first(&self, run: &Run) -> Option<usize> {
        Self::words(run).find_map(|at| {
            let word = self.word(at, run);
            (word != 0).then(|| (64 * at + word.trailing_zeros()) as usize)
        })
    }

    #[inline]
    pub fn last(&self, run: &Run) -> Option<usize> {
        Self::words(run).rev().find_map(|at| {
            let word = self.word(at, run);
            (word != 0).then(|| (64 * at + word.ilog2()) as usize)
        })
    }

    /// The runs of non-members and of members among the first `cells`, renumbered from `first`.
    pub fn runs(&self, cells: u32, first: u32) -> [Vec<Run>; 2] {
        let mut runs = [Vec::new(), Vec::new()];
        let (mut start, mut inside) = (0, false);
        let mut close = |end: u32| {
            if start < end {
                runs[usize::from(inside)].push(first + start..first + end);
            }
            (start, inside) = (end, !inside);
        };
        let mut carry = 0;
        for (at, &word) in (0..).zip(&self.0) {
            let mut edges = word ^ (word << 1 | carry);
            carry = word >> 63;
            while edges != 0 {
                close(cells.min(64 * at + edges.trailing_zeros()));
                edges &= edges - 1;
            }
        }
        close(cells);
        runs
    }
}
