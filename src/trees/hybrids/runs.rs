//! Trees as [`super::bits`] walks them, with their leaves in 16-bit fixed point.
//!
//! Leaves are numbered from left to right, and *boundary* `i` is the set of hybrids whose leaf is
//! number `i` or later. Each split makes one boundary from two others.

use std::collections::VecDeque;
use std::ops::Range;

use crate::{Ensemble, Test, Tree};

/// Leaves that one byte shuffle looks up.
pub(super) const CHUNK: usize = 16;
/// The trees whose leaves share 16 bits. More would make the fixed point coarser.
const RUN_TREES: usize = 32;

/// Divides the leaves `first..end` at `middle`.
#[derive(Clone, Copy)]
pub(super) struct Split {
    pub test: u32,
    /// That of the hybrids which take the test's player from the row. See [`Runs::connect`].
    pub line: u32,
    pub first: u32,
    pub middle: u32,
    pub end: u32,
}

pub(super) struct BitTree {
    /// Parents come before their children.
    pub splits: Range<usize>,
    /// The last boundary, which no hybrid is beyond.
    pub leaves: usize,
    /// The last four tests of an oblivious tree, lowest first. They spell a leaf's place in its
    /// chunk, so its splits need only find the chunk, and count chunks as their leaves.
    pub spelling: Option<[u32; 4]>,
    pub chunks: usize,
    /// Its first table. There is one for each of its run's sums and its own chunks.
    pub tables: usize,
}

/// The low bytes of a chunk's leaves, and their high bytes.
pub(super) type Table = [[u8; CHUNK]; 2];

/// Trees that add to the same margins.
pub(super) struct Run {
    pub trees: Vec<BitTree>,
    /// For each 16-bit sum, its margin and what a unit is worth.
    pub sums: Vec<(usize, f64)>,
}

#[derive(Default)]
pub(super) struct Runs {
    pub runs: Vec<Run>,
    pub splits: Vec<Split>,
    pub tables: Vec<Table>,
    /// The distinct tests, each with the encoded column that it reads.
    pub tests: Vec<(Test, usize)>,
    /// For each test, its player. Those of combinations count on from the last player.
    pub lines: Vec<usize>,
    /// What each margin is when all its sums are 0.
    pub floors: Vec<f64>,
    /// The variance that rounding the leaves adds to each margin.
    pub noise: Vec<f64>,
}

impl Runs {
    /// Only `margins` are kept. Each of the `digits` encodes what those before it rounded off.
    pub fn new(ensemble: &Ensemble, margins: &[usize], digits: usize) -> Self {
        let floors = margins.iter().map(|&margin| ensemble.intercept[margin]).collect();
        let mut built = Self { floors, noise: vec![0.0; margins.len()], ..Self::default() };
        let mut trees: Vec<&Tree> = ensemble.trees.iter().collect();
        trees.retain(|tree| margins.iter().any(|margin| tree.outputs.contains(margin)));
        trees.sort_by_key(|tree| (tree.outputs.start, tree.outputs.end));
        for tree in &trees {
            let splits = (0..tree.nodes.len()).filter(|&node| !tree.is_leaf(node));
            built.tests.extend(splits.map(|node| test_at(ensemble, tree, node)));
        }
        built.tests.sort_unstable();
        built.tests.dedup();
        for alike in trees.chunk_by(|a, b| a.outputs == b.outputs) {
            for trees in alike.chunks(alike.len().div_ceil(alike.len().div_ceil(RUN_TREES))) {
                built.add_run(ensemble, trees, margins, digits);
            }
        }
        built
    }

    /// Gives each test its line.
    pub fn connect(&mut self, lines: Vec<usize>) {
        self.splits.iter_mut().for_each(|split| split.line = lines[split.test as usize] as u32);
        self.lines = lines;
    }

    fn add_run(&mut self, ensemble: &Ensemble, trees: &[&Tree], margins: &[usize], digits: usize) {
        let outputs = &trees[0].outputs;
        let (mut sums, mut units) = (Vec::new(), Vec::new());
        for (place, margin) in margins.iter().enumerate().filter(|(_, m)| outputs.contains(m)) {
            let leaves_of = |tree: &&Tree| {
                tree.values
                    .iter()
                    .skip(margin - outputs.start)
                    .step_by(outputs.len())
                    .copied()
                    .collect()
            };
            let mut leaves: Vec<Vec<f64>> = trees.iter().map(leaves_of).collect();
            let mut unit = 0.0;
            for _ in 0..digits {
                let whole;
                (unit, whole) = take_digit(&mut leaves, &mut self.floors[place]);
                sums.push((place, unit));
                units.push(whole);
            }
            self.noise[place] += trees.len() as f64 * unit * unit / 12.0;
        }
        let mut run = Run { trees: Vec::new(), sums };
        for (at, tree) in trees.iter().enumerate() {
            let built = self.add_tree(ensemble, tree);
            for leaves in units.iter().map(|whole| &whole[at]) {
                self.tables.extend(tables(leaves, built.spelling.is_some()));
            }
            run.trees.push(built);
        }
        self.runs.push(run);
    }

    fn add_tree(&mut self, ensemble: &Ensemble, tree: &Tree) -> BitTree {
        let number = |node| {
            let test = test_at(ensemble, tree, node);
            self.tests.partition_point(|&known| known < test) as u32
        };
        let leaves = tree.nodes.len().div_ceil(2);
        let spelling = oblivious_depth(tree)
            .filter(|&depth| depth >= 4)
            .map(|depth| [1, 2, 3, 4].map(|above| number(depth - above)));
        let size = if spelling.is_some() { CHUNK } else { 1 };
        // Breadth first, so that a split seldom waits for the one before it.
        let (start, mut splits) = (self.splits.len(), Vec::new());
        let mut pending = VecDeque::from([(0, 0, leaves)]);
        while let Some((node, first, end)) = pending.pop_front() {
            if end - first > size {
                let [left, right] = tree.children(node);
                let middle = first + (right - left).div_ceil(2);
                pending.extend([(left, first, middle), (right, middle, end)]);
                let [first, middle, end] = [first, middle, end].map(|leaf| (leaf / size) as u32);
                splits.push(Split { test: number(node), line: 0, first, middle, end });
            }
        }
        self.splits.extend(splits);
        BitTree {
            splits: start..self.splits.len(),
            leaves: leaves / size,
            spelling,
            chunks: leaves.div_ceil(CHUNK),
            tables: self.tables.len(),
        }
    }
}

fn test_at(ensemble: &Ensemble, tree: &Tree, node: usize) -> (Test, usize) {
    (tree.nodes[node].test, ensemble.inputs[tree.nodes[node].item as usize].column)
}

/// The depth of a tree whose every path makes the tests of its leftmost one.
fn oblivious_depth(tree: &Tree) -> Option<usize> {
    let mut pending = vec![(0, 0)];
    while let Some((node, depth)) = pending.pop() {
        if tree.nodes[node].test != tree.nodes[depth].test {
            return None;
        }
        if !tree.is_leaf(node) {
            pending.extend(tree.children(node).map(|child| (child, depth + 1)));
        }
    }
    (0..tree.nodes.len()).find(|&node| tree.is_leaf(node))
}

/// Rounds each tree's leaves to whole units above its lowest, so that no sum of them passes 16
/// bits. The lowest go to `floor`, and what is rounded off stays in `leaves`.
fn take_digit(leaves: &mut [Vec<f64>], floor: &mut f64) -> (f64, Vec<Vec<u16>>) {
    let mut span = 0.0;
    for leaves in leaves.iter_mut() {
        let lowest = leaves.iter().copied().fold(f64::INFINITY, f64::min);
        leaves.iter_mut().for_each(|leaf| *leaf -= lowest);
        *floor += lowest;
        span += leaves.iter().copied().fold(0.0, f64::max);
    }
    let unit = span / f64::from(u16::MAX - RUN_TREES as u16);
    let take = |leaf: &mut f64| {
        let whole = (*leaf / unit + 0.5) as u16;
        *leaf -= f64::from(whole) * unit;
        whole
    };
    (unit, leaves.iter_mut().map(|leaves| leaves.iter_mut().map(take).collect()).collect())
}

/// A leaf's place in its table is spelled by tests, or else is a Gray code: each boundary within
/// a chunk flips the bit of its number's trailing zeros. A whole chunk leaves bit 3 flipped.
fn tables(leaves: &[u16], spelled: bool) -> impl Iterator<Item = Table> {
    leaves.chunks(CHUNK).enumerate().map(move |(chunk, leaves)| {
        let mut table = Table::default();
        for (at, leaf) in leaves.iter().enumerate() {
            let place = if spelled { at } else { at ^ (at >> 1) ^ (chunk % 2 * 8) };
            [table[0][place], table[1][place]] = leaf.to_le_bytes();
        }
        table
    })
}
