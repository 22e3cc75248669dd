//! Friedman's H for every pair of players, with a table's rows as both points and background.
//!
//! Let `a` and `b` be 1 where a row satisfies a leaf's tests on two players. Up to a constant, the
//! leaf adds `value * a * reach[{a}]` to the first one's partial dependence. To the pair's, less
//! both of those, it adds `value * (a * b * reach[{a, b}] - a * reach[{a}] - b * reach[{b}])`.
//! A leaf that lacks either player adds nothing to that.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::cells::{Cells, Runs};
use super::{LeafTables, Tally, each_leaf};
use crate::error::check_shape;
use crate::shap::paths::Paths;
use crate::{Error, Watch, report};

/// A pair with more cells than this, or than 16 a row, is swept instead of laid out as a grid.
const MOST_GRID: usize = 1 << 22;

pub struct Strength {
    /// The output's place among the chosen.
    pub output: usize,
    pub pair: (usize, usize),
    /// The variance over the rows of the pair's partial dependence less the two players' own.
    pub interaction: f64,
    /// The variance of the pair's partial dependence.
    pub joint: f64,
}

struct Leaf<'a> {
    /// The places of the chosen outputs that it adds to, and how much.
    adds: Vec<(usize, f64)>,
    /// Its wanted players, with their cells and those of them that satisfy it.
    sides: Vec<(usize, &'a Cells, Runs)>,
    /// Side by side: `reach` of each pair, and on the diagonal that of each side alone.
    reach: Vec<f64>,
}

/// A leaf, what it adds to one output, and two of its sides.
type Piece<'a> = (&'a Leaf<'a>, f64, u8, u8);
/// A value on the cells that are in the first runs of one player and the second of another.
type Block<'a> = (f64, &'a Runs, &'a Runs);

impl LeafTables {
    /// The pairs of `wanted` players that some path joins. The tally must hold all its rows.
    pub fn strengths(
        &self,
        tally: &Tally,
        wanted: &[bool],
        watch: Watch,
    ) -> Result<Vec<Strength>, Error> {
        check_shape("players", self.game.players.count(), wanted.len())?;
        if !tally.counted.is_empty() || tally.held.rows() == 0 {
            return Err(Error::Request("the tally does not hold its rows"));
        }
        let cells = self.cells(tally, wanted);
        let leaves: Vec<Leaf> = self.leaves(tally, &cells, watch)?.into_iter().flatten().collect();

        let mut mains = BTreeMap::new();
        let mut pairs = BTreeMap::<_, Vec<_>>::new();
        for leaf in &leaves {
            for &(output, value) in &leaf.adds {
                for (a, (player, cells, runs)) in leaf.sides.iter().enumerate() {
                    let steps = mains.entry((output, *player));
                    let steps = steps.or_insert_with(|| vec![0.0; cells.count() + 1]);
                    add_steps(steps, runs, value * leaf.reach(a, a));
                    for (b, (other, ..)) in leaf.sides.iter().enumerate().skip(a + 1) {
                        let piece = (leaf, value, a as u8, b as u8);
                        pairs.entry((output, *player, *other)).or_default().push(piece);
                    }
                }
            }
        }
        mains.values_mut().for_each(|steps| accumulate(steps));

        let share = tally.held.rows() as f64 / pairs.len() as f64;
        let measure = |((output, j, k), pieces): ((usize, usize, usize), Vec<Piece>)| {
            let (down, across) = (&cells[&j], &cells[&k]);
            let mut lone = [down, across].map(|cells| vec![0.0; cells.count() + 1]);
            let mut blocks = Vec::new();
            for (leaf, value, a, b) in pieces {
                let (a, b) = (usize::from(a), usize::from(b));
                add_steps(&mut lone[0], &leaf.sides[a].2, value * leaf.reach(a, a));
                add_steps(&mut lone[1], &leaf.sides[b].2, value * leaf.reach(b, b));
                blocks.push((value * leaf.reach(a, b), &leaf.sides[a].2, &leaf.sides[b].2));
            }
            lone.iter_mut().for_each(|steps| accumulate(steps));
            let small = down.count() * across.count() <= MOST_GRID.min(16 * tally.held.rows());
            let both =
                if small { on_grid(down, across, &blocks) } else { swept(down, across, &blocks) };
            let (first, second) = (&mains[&(output, j)], &mains[&(output, k)]);
            let rows = both.iter().zip(down.of_row.iter().zip(&across.of_row));
            let parts = rows.map(|(both, (&a, &b))| {
                let (a, b) = (a as usize, b as usize);
                let interaction = both - lone[0][a] - lone[1][b];
                [interaction, interaction + first[a] + second[b]]
            });
            let [interaction, joint] = variances(parts, tally);
            report(watch, share)?;
            Ok(Strength { output, pair: (j, k), interaction, joint })
        };
        Vec::from_iter(pairs).into_par_iter().map(measure).collect()
    }

    /// The cells of each wanted player that any tree splits on.
    fn cells(&self, tally: &Tally, wanted: &[bool]) -> BTreeMap<usize, Cells> {
        let mut planes = BTreeMap::<usize, Vec<u32>>::new();
        for tree in &self.game.ensemble.trees {
            for node in (0..tree.nodes.len()).filter(|&node| !tree.is_leaf(node)) {
                let player = self.game.players.at(tree, node);
                if wanted[player] {
                    planes.entry(player).or_default().push(tree.nodes[node].test.plane);
                }
            }
        }
        let cells = |(player, mut planes): (usize, Vec<u32>)| {
            planes.sort_unstable();
            planes.dedup();
            (player, Cells::new(&tally.held, planes))
        };
        planes.into_par_iter().map(cells).collect()
    }

    fn leaves<'a>(
        &self,
        tally: &Tally,
        cells: &'a BTreeMap<usize, Cells>,
        watch: Watch,
    ) -> Result<Vec<Vec<Leaf<'a>>>, Error> {
        let game = &self.game;
        self.each_tree(watch, |at, fragments| {
            let (tree, mut leaves) = (&game.ensemble.trees[at], Vec::new());
            let (paths, outputs) = (Paths::new(tree, &game.players), game.outputs_of(tree));
            each_leaf((at, fragments), [tally], |leaf, players, [reach]| {
                let mut bits = Vec::from_iter(0..players.len());
                bits.retain(|&bit| cells.contains_key(&players[bit]));
                bits.sort_unstable_by_key(|&bit| players[bit]);
                let side = |&bit: &usize| {
                    let splits =
                        paths.above(leaf).filter(|s| game.players.at(tree, s.0) == players[bit]);
                    let tests = Vec::from_iter(splits.map(|(split, child)| {
                        let test = tree.nodes[split].test;
                        if child == split + 1 { test } else { test.opposite() }
                    }));
                    let cells = &cells[&players[bit]];
                    (players[bit], cells, cells.runs(&game.ensemble, &tests))
                };
                let add = |&(offset, slot): &(usize, usize)| {
                    (slot / game.stride(), tree.value(leaf)[offset])
                };
                let line = |&a: &usize| bits.iter().map(move |&b| reach[1 << a | 1 << b]);
                leaves.push(Leaf {
                    adds: outputs.iter().filter(|_| !bits.is_empty()).map(add).collect(),
                    sides: bits.iter().map(side).collect(),
                    reach: bits.iter().flat_map(line).collect(),
                });
            });
            leaves
        })
    }
}

impl Leaf<'_> {
    fn reach(&self, a: usize, b: usize) -> f64 {
        self.reach[a * self.sides.len() + b]
    }
}

/// Adds a value on some runs to a function that is held as its steps from cell to cell.
fn add_steps(steps: &mut [f64], runs: &Runs, value: f64) {
    for run in runs {
        steps[run.start] += value;
        steps[run.end] -= value;
    }
}

fn accumulate(steps: &mut [f64]) {
    (1..steps.len()).for_each(|at| steps[at] += steps[at - 1]);
}

/// The sum of the blocks at each row.
fn on_grid(down: &Cells, across: &Cells, blocks: &[Block]) -> Vec<f64> {
    let width = across.count() + 1;
    let mut grid = vec![0.0; (down.count() + 1) * width];
    for &(value, downs, acrosses) in blocks {
        for run in downs {
            add_steps(&mut grid[run.start * width..], acrosses, value);
            add_steps(&mut grid[run.end * width..], acrosses, -value);
        }
    }
    let mut above = vec![0.0; width];
    for line in grid.chunks_exact_mut(width) {
        let mut sum = 0.0;
        for (cell, above) in line.iter_mut().zip(&mut above) {
            sum += *cell;
            *above += sum;
            *cell = *above;
        }
    }
    let rows = down.of_row.iter().zip(&across.of_row);
    rows.map(|(&a, &b)| grid[a as usize * width + b as usize]).collect()
}

/// The same, going down the grid with only one line of it, as a Fenwick tree of its steps.
fn swept(down: &Cells, across: &Cells, blocks: &[Block]) -> Vec<f64> {
    let (mut changes, mut rows) = (vec![vec![]; down.count() + 1], vec![vec![]; down.count()]);
    for &(value, downs, acrosses) in blocks {
        for run in downs {
            changes[run.start].push((value, acrosses));
            changes[run.end].push((-value, acrosses));
        }
    }
    down.of_row.iter().enumerate().for_each(|(row, &cell)| rows[cell as usize].push(row));
    let (mut line, mut sums) = (vec![0.0; across.count()], vec![0.0; down.of_row.len()]);
    for (changes, rows) in changes.into_iter().zip(rows) {
        for (value, runs) in changes {
            for (mut at, step) in
                runs.iter().flat_map(|run| [(run.start, value), (run.end, -value)])
            {
                while at < line.len() {
                    line[at] += step;
                    at |= at + 1;
                }
            }
        }
        for row in rows {
            let mut end = across.of_row[row] as usize + 1;
            while end > 0 {
                sums[row] += line[end - 1];
                end &= end - 1;
            }
        }
    }
    sums
}

/// The weighted variances of two numbers a row, summed about the first row's to keep precision.
fn variances(rows: impl Iterator<Item = [f64; 2]>, tally: &Tally) -> [f64; 2] {
    let mut rows = rows.peekable();
    let origin = rows.peek().copied().unwrap_or_default();
    let (mut sums, mut squares) = ([0.0; 2], [0.0; 2]);
    for (row, values) in rows.enumerate() {
        let weight = tally.weights.get(row).copied().unwrap_or(1.0);
        for at in 0..2 {
            let gap = values[at] - origin[at];
            sums[at] += weight * gap;
            squares[at] += weight * gap * gap;
        }
    }
    [0, 1].map(|at| (squares[at] / tally.total - (sums[at] / tally.total).powi(2)).max(0.0))
}
