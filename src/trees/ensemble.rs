//! The validated model: trees in depth-first order, with a byte test at each split.

use std::ops::Range;

use fearless_simd::Level;

use crate::binning::{Binner, Rule};
use crate::error::check_shape;
use crate::predict::Finder;
use crate::{Columns, Error, Input, Test, Tile, TreeSource};

/// The most splits on one path.
pub const MAX_DEPTH: usize = 4096;

/// A split's left child is the next node. A leaf is its own right child, and no row passes it.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// Rows that pass go left.
    pub test: Test,
    pub right: u32,
    /// The input of a split, or the number of a leaf within its tree.
    pub item: u32,
}

pub struct Tree {
    pub nodes: Vec<Node>,
    /// The outputs that the leaves add to.
    pub outputs: Range<usize>,
    /// For each node, its share of its parent's cover.
    pub(crate) shares: Vec<f64>,
    /// Leaf by leaf.
    pub(crate) values: Vec<f64>,
}

impl Tree {
    pub fn is_leaf(&self, node: usize) -> bool {
        self.nodes[node].right as usize == node
    }

    pub fn children(&self, node: usize) -> [usize; 2] {
        [node + 1, self.nodes[node].right as usize]
    }

    /// What a leaf node adds to each of [`Self::outputs`].
    pub fn value(&self, node: usize) -> &[f64] {
        let width = self.outputs.len();
        &self.values[self.nodes[node].item as usize * width..][..width]
    }

    /// Reads the nodes that the root reaches. Their tests wait for the rules of all the trees.
    fn read<'a>(
        source: &'a TreeSource,
        tree: usize,
        (inputs, outputs): (usize, usize),
        rules: &mut Vec<Rule<'a>>,
    ) -> Result<Self, Error> {
        let width = source.width(tree, outputs)?;
        let outputs = source.first_output..source.first_output + width;
        let mut built = Self { nodes: vec![], outputs, shares: vec![], values: vec![] };
        let mut seen = vec![false; source.left.len()];
        // The source's node, its depth and share, and the split that it is the right child of.
        let mut pending = vec![(0, 0, 1.0, None::<usize>)];
        while let Some((node, depth, share, parent)) = pending.pop() {
            let fail = |fault| Err(Error::Node { tree, node, fault });
            if std::mem::replace(&mut seen[node], true) {
                return fail("has two parents");
            }
            let at = built.nodes.len();
            if let Some(parent) = parent {
                built.nodes[parent].right = at as u32;
            }
            let item = if source.left[node] < 0 {
                let value = &source.value[node * width..][..width];
                if !value.iter().all(|value| value.is_finite()) {
                    return fail("has a value that is not finite");
                }
                built.values.extend(value);
                built.values.len() / width - 1
            } else {
                let within = |index: i64, len| usize::try_from(index).ok().filter(|&i| i < len);
                let children = [source.left[node], source.right[node]];
                let [Some(left), Some(right)] = children.map(|c| within(c, seen.len())) else {
                    return fail("has a child that does not exist");
                };
                let Some(input) = within(source.input[node], inputs) else {
                    return fail("splits on a feature that does not exist");
                };
                let (set, threshold) = (source.set(node), source.threshold[node]);
                if set.is_none() && threshold.is_nan() {
                    return fail("has a threshold that is not a number");
                }
                let total = source.cover[left] + source.cover[right];
                if !(source.cover[left] >= 0.0 && source.cover[right] >= 0.0 && total.is_finite()) {
                    return fail("has a child whose cover is negative or not finite");
                }
                if depth == MAX_DEPTH {
                    return Err(Error::TooDeep { tree });
                }
                let share = |child| if total > 0.0 { source.cover[child] / total } else { 0.5 };
                pending.push((right, depth + 1, share(right), Some(at)));
                pending.push((left, depth + 1, share(left), None));
                rules.push(Rule { input, threshold, set, missing_left: source.missing_left[node] });
                input
            };
            built.nodes.push(Node { test: Test::NEVER, right: at as u32, item: item as u32 });
            built.shares.push(share);
        }
        Ok(built)
    }

    /// Adds the mean of the leaves, weighted by cover, to `totals`.
    fn add_expectation(&self, totals: &mut [f64]) {
        let mut reach = self.shares.clone();
        for node in 0..self.nodes.len() {
            if self.is_leaf(node) {
                for (total, value) in totals[self.outputs.clone()].iter_mut().zip(self.value(node))
                {
                    *total += reach[node] * value;
                }
            } else {
                self.children(node).into_iter().for_each(|child| reach[child] *= reach[node]);
            }
        }
    }
}

/// A sum of trees, plus an intercept for each output.
pub struct Ensemble {
    pub(crate) trees: Vec<Tree>,
    pub(crate) finders: Vec<Finder>,
    pub(crate) intercept: Vec<f64>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) binner: Binner,
    pub(crate) level: Level,
    columns: usize,
}

impl Ensemble {
    pub fn new(
        sources: &[TreeSource],
        inputs: Vec<Input>,
        columns: usize,
        intercept: Vec<f64>,
        level: Level,
    ) -> Result<Self, Error> {
        if intercept.is_empty() || !intercept.iter().all(|value| value.is_finite()) {
            return Err(Error::Model("its base score is missing or not finite"));
        }
        if inputs.iter().any(|input| input.column >= columns) {
            return Err(Error::Model("it reads a column that does not exist"));
        }
        let (sizes, mut rules) = ((inputs.len(), intercept.len()), Vec::new());
        let mut trees = (sources.iter().enumerate())
            .map(|(tree, source)| Tree::read(source, tree, sizes, &mut rules))
            .collect::<Result<Vec<_>, _>>()?;
        let (binner, tests) = Binner::new(&inputs, &rules);
        let nodes = trees.iter_mut().flat_map(|tree| tree.nodes.iter_mut().enumerate());
        for ((_, split), test) in nodes.filter(|(at, node)| node.right as usize != *at).zip(tests) {
            split.test = test;
        }
        let finders = trees.iter().map(Finder::new).collect();
        Ok(Self { trees, finders, intercept, inputs, binner, level, columns })
    }

    pub fn trees(&self) -> &[Tree] {
        &self.trees
    }

    pub fn intercept(&self) -> &[f64] {
        &self.intercept
    }

    pub fn outputs(&self) -> usize {
        self.intercept.len()
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn nodes(&self) -> usize {
        self.trees.iter().map(|tree| tree.nodes.len()).sum()
    }

    /// The mean prediction under the training covers.
    pub fn expectation(&self) -> Vec<f64> {
        let mut totals = self.intercept.clone();
        self.trees.iter().for_each(|tree| tree.add_expectation(&mut totals));
        totals
    }

    pub fn check(&self, columns: &dyn Columns) -> Result<(), Error> {
        check_shape("columns", self.columns, columns.count())
    }

    /// Some rows of columns that have passed [`Self::check`].
    pub fn tile(&self, columns: &dyn Columns, rows: Range<usize>) -> Tile {
        self.binner.tile(columns, rows)
    }
}
