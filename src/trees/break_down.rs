//! The worth of several coalitions at once, where unknown players follow the training covers.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::check_shape;
use crate::{Columns, Ensemble, Error, Players, Tile, Tree, Watch, cut, report};

const ROWS_A_TASK: usize = 32;

/// Each row has `lists` lists of `length` coalitions.
#[derive(Clone, Copy)]
pub struct Coalitions<'a> {
    pub lists: usize,
    pub length: usize,
    /// By row, list and player: the first coalition of the list that holds the player.
    pub joins: &'a [u32],
    /// Whether it stays for all that follow, as along an order, or is in that one alone.
    pub stays: bool,
}

/// Fills `out`, by row, list, output and coalition, with the expected prediction.
pub fn worths(
    ensemble: &Ensemble,
    players: &Players,
    columns: &dyn Columns,
    coalitions: Coalitions,
    outputs: &[usize],
    out: &mut [f64],
    watch: Watch,
) -> Result<(), Error> {
    let Coalitions { lists, length, joins, stays } = coalitions;
    let (rows, list_cells) = (columns.rows(), outputs.len() * length);
    ensemble.check(columns)?;
    check_shape("steps", rows * lists * players.count(), joins.len())?;
    check_shape("worths", rows * lists * list_cells, out.len())?;
    if outputs.iter().any(|&output| output >= ensemble.outputs()) {
        return Err(Error::Request("an output is unknown"));
    }
    let tiles = cut(0..rows, ROWS_A_TASK);
    let Some(cells) = tiles.first().map(|rows| rows.len() * lists * list_cells) else {
        return Ok(());
    };
    let wanted = |tree: &&Tree| outputs.iter().any(|output| tree.outputs.contains(output));
    let trees: Vec<&Tree> = ensemble.trees().iter().filter(wanted).collect();
    out.par_chunks_mut(cells.max(1)).zip(tiles).try_for_each(|(out, rows)| {
        let tile = ensemble.tile(columns, rows);
        let mut walker =
            Walker { tile: &tile, players, outputs, length, stays, reach: vec![], pending: vec![] };
        for (at, out) in out.chunks_exact_mut(list_cells).enumerate() {
            let joins = &joins[(tile.start() * lists + at) * players.count()..][..players.count()];
            for (out, &output) in out.chunks_exact_mut(length).zip(outputs) {
                out.fill(ensemble.intercept()[output]);
            }
            trees.iter().for_each(|tree| walker.add_tree(tree, at / lists, joins, out));
            report(watch, 1.0 / lists as f64)?;
        }
        Ok(())
    })
}

struct Walker<'a> {
    tile: &'a Tile,
    players: &'a Players,
    outputs: &'a [usize],
    length: usize,
    stays: bool,
    /// For each pending node, the chance of reaching it under each coalition, end to end.
    reach: Vec<f64>,
    /// A node, and where its chances begin. Coalitions beyond their end never reach it.
    pending: Vec<(usize, usize)>,
}

impl Walker<'_> {
    fn add_tree(&mut self, tree: &Tree, row: usize, joins: &[u32], out: &mut [f64]) {
        self.reach.resize(self.length, 1.0);
        self.pending.push((0, 0));
        while let Some((node, start)) = self.pending.pop() {
            if tree.is_leaf(node) {
                self.add_leaf(tree, node, start, out);
                self.reach.truncate(start);
                continue;
            }
            let count = self.reach.len() - start;
            let first = count.min(joins[self.players.at(tree, node)] as usize);
            let known = first..if self.stays { count } else { count.min(first + 1) };
            let [left, right] = tree.children(node);
            let passes = self.tile.passes(tree.nodes[node].test, row);
            let (taken, other) = if passes { (left, right) } else { (right, left) };

            let others = if known.end == count { known.start } else { count };
            self.reach.extend_from_within(start..start + others);
            let (own, copy) = self.reach[start..].split_at_mut(count);
            scale_unknown(own, &known, tree.shares[taken]);
            copy.iter_mut().for_each(|chance| *chance *= tree.shares[other]);
            copy.get_mut(known).into_iter().for_each(|chances| chances.fill(0.0));
            self.pending.push((taken, start));
            if others > 0 {
                self.pending.push((other, start + count));
            }
        }
    }

    fn add_leaf(&self, tree: &Tree, node: usize, start: usize, out: &mut [f64]) {
        for (out, output) in out.chunks_exact_mut(self.length).zip(self.outputs) {
            if tree.outputs.contains(output) {
                let value = tree.value(node)[output - tree.outputs.start];
                out.iter_mut().zip(&self.reach[start..]).for_each(|(out, own)| *out += own * value);
            }
        }
    }
}

fn scale_unknown(chances: &mut [f64], known: &Range<usize>, share: f64) {
    chances[..known.start].iter_mut().for_each(|chance| *chance *= share);
    chances[known.end..].iter_mut().for_each(|chance| *chance *= share);
}
