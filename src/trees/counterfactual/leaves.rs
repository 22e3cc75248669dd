//! The model as a list of leaves, each with one condition for every lever on its path.

use std::ops::Range;

use fearless_simd::dispatch;
use foldhash::HashMap;

use super::cells::{CellSet, Run, intersect};
use crate::{Ensemble, Test, Tile};

/// All the tests of one lever on a path, merged.
pub(super) struct Condition {
    pub lever: u32,
    /// Among [`Leaves::runs`]: the moves that pass. Whether staying passes depends on the row.
    runs: Range<u32>,
    /// The condition above this one on the same lever, and the test and outcome that this adds.
    parent: Option<u32>,
    test: Test,
    passes: bool,
}

pub(super) struct Leaf {
    pub tree: u32,
    pub node: u32,
    /// Among [`Leaves::paths`].
    path: Range<u32>,
}

pub(super) struct Leaves {
    /// Each lever's first cell, which is to stay as it is, and at the end the number of cells.
    pub starts: Vec<u32>,
    pub conditions: Vec<Condition>,
    /// In the order of their trees.
    pub leaves: Vec<Leaf>,
    /// For each lever, its conditions.
    pub of_lever: Vec<Vec<u32>>,
    runs: Vec<Run>,
    paths: Vec<u32>,
}

impl Leaves {
    /// `owners` has each column's lever. Row `i` of `moves` holds every lever's move `i`.
    pub fn new(ensemble: &Ensemble, owners: &[usize], starts: Vec<u32>, moves: &Tile) -> Self {
        let (of_lever, runs, paths) = (vec![vec![]; starts.len() - 1], vec![], vec![]);
        let mut all = Self { starts, conditions: vec![], leaves: vec![], of_lever, runs, paths };
        let mut sides: HashMap<Test, [Vec<Run>; 2]> = HashMap::default();
        let mut known = HashMap::default();
        for (number, tree) in (0..).zip(ensemble.trees()) {
            let mut pending = vec![(0, Vec::<u32>::new())];
            while let Some((node, mut path)) = pending.pop() {
                if tree.is_leaf(node) {
                    // Levers with few moves rule a leaf out of a box soonest.
                    path.sort_by_key(|&at| all.cells(all.conditions[at as usize].lever as _).len());
                    let start = all.paths.len() as u32;
                    all.paths.extend(path);
                    let path = start..all.paths.len() as u32;
                    all.leaves.push(Leaf { tree: number, node: node as u32, path });
                    continue;
                }
                let test = tree.nodes[node].test;
                let lever = owners[ensemble.inputs[tree.nodes[node].item as usize].column];
                let sides = sides.entry(test).or_insert_with(|| {
                    let (first, count) = (all.starts[lever] + 1, all.cells(lever).len() - 1);
                    let words = dispatch!(ensemble.level, simd => {
                        (0..count).step_by(64).map(|row| moves.passing(simd, test, row)).collect()
                    });
                    CellSet(words).runs(count as u32, first)
                });
                let same = |&at: &u32| all.conditions[at as usize].lever as usize == lever;
                let parent = path.iter().position(same).map(|place| path.swap_remove(place));
                for (child, passes) in tree.children(node).into_iter().zip([true, false]) {
                    let condition = *known.entry((parent, test, passes)).or_insert_with(|| {
                        let side = &sides[usize::from(passes)];
                        let start = all.runs.len() as u32;
                        all.runs.extend(match parent {
                            Some(parent) => intersect(all.runs_of(parent), side),
                            None => side.clone(),
                        });
                        all.of_lever[lever].push(all.conditions.len() as u32);
                        let (runs, lever) = (start..all.runs.len() as u32, lever as u32);
                        all.conditions.push(Condition { lever, runs, parent, test, passes });
                        all.conditions.len() as u32 - 1
                    });
                    pending.push((child, [&path[..], &[condition]].concat()));
                }
            }
        }
        all
    }

    pub fn levers(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn cell_count(&self) -> usize {
        self.starts[self.levers()] as usize
    }

    #[inline]
    pub fn cells(&self, lever: usize) -> Run {
        self.starts[lever]..self.starts[lever + 1]
    }

    #[inline]
    pub fn runs_of(&self, condition: u32) -> &[Run] {
        let runs = &self.conditions[condition as usize].runs;
        &self.runs[runs.start as usize..runs.end as usize]
    }

    #[inline]
    pub fn path(&self, leaf: u32) -> &[u32] {
        let path = &self.leaves[leaf as usize].path;
        &self.paths[path.start as usize..path.end as usize]
    }

    /// Some leaves, tree by tree.
    #[inline]
    pub fn by_tree<'a>(&'a self, leaves: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
        leaves.chunk_by(|&a, &b| self.leaves[a as usize].tree == self.leaves[b as usize].tree)
    }

    /// Whether a row passes each condition as it is.
    pub fn passed(&self, tile: &Tile, row: usize, passed: &mut Vec<bool>) {
        passed.clear();
        for condition in &self.conditions {
            let above = condition.parent.is_none_or(|parent| passed[parent as usize]);
            passed.push(above & (tile.passes(condition.test, row) == condition.passes));
        }
    }
}
