//! Values against a background without tables: the sparse path, for deep trees and few rows.
//!
//! A row goes down a tree with a set of background rows. Where some of them part from it, the
//! split's player must take a side: the row's value, or theirs. Background rows that have parted
//! in the same way travel together as bits, and each leaf pays its players in closed form.
//! The walk visits only leaves that some coalition reaches, and needs no memory but its path.

use fearless_simd::{Level, dispatch, prelude::*};

use super::Game;
use super::weights::Orders;
use crate::simd::Real;
use crate::{Error, Tile, Tree, Watch, report};

/// Words of background rows that travel together.
const WORDS: usize = 4;
pub(crate) const GROUP_ROWS: usize = 64 * WORDS;
type Group = [u64; WORDS];

/// The part of a tree that is left to this path.
pub(crate) struct Remainder {
    pub tree: usize,
    pub wanted: Vec<bool>,
    pub most_players: usize,
}

pub(crate) struct Pairwise {
    remainders: Vec<Remainder>,
    orders: Orders,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Row = 0,
    Background = 1,
}

/// A branch still to walk.
struct Branch {
    node: usize,
    group: Group,
    /// How many players had taken each side before this branch.
    taken: [usize; 2],
    takes: Option<(usize, Side)>,
}

struct Walk<'a> {
    game: &'a Game,
    orders: &'a Orders,
    branches: Vec<Branch>,
    side_of: Vec<Option<Side>>,
    /// The players on each side.
    sides: [Vec<usize>; 2],
    totals: Vec<f64>,
}

/// Up to [`GROUP_ROWS`] consecutive background rows.
#[derive(Clone, Copy)]
struct Others<'a> {
    tile: &'a Tile,
    start: usize,
    rows: usize,
    /// Their weights, if not all 1.
    weights: Option<&'a [f64]>,
}

impl Pairwise {
    pub fn new(mut remainders: Vec<Remainder>) -> Self {
        remainders.retain(|remainder| remainder.wanted[0]);
        let most = remainders.iter().map(|remainder| remainder.most_players).max();
        Self { remainders, orders: Orders::new(most.unwrap_or(0)) }
    }

    /// Adds to a slice for each slot. `weights` has each background row's weight, row by row.
    pub fn add<T: Real>(
        &self,
        game: &Game,
        tile: &Tile,
        weights: Option<&[f64]>,
        out: &mut [&mut [T]],
        (watch, share): (Watch, f64),
    ) -> Result<(), Error> {
        let Some(background) = game.background.as_ref().filter(|_| !self.remainders.is_empty())
        else {
            return report(watch, share * tile.rows() as f64);
        };
        let mut walk = Walk {
            game,
            orders: &self.orders,
            branches: Vec::new(),
            side_of: vec![None; game.players.count()],
            sides: Default::default(),
            totals: vec![0.0; out.len()],
        };
        let scale = if weights.is_some() { 1.0 } else { 1.0 / background.rows as f64 };
        let trees = &game.ensemble.trees;
        let outputs: Vec<_> =
            self.remainders.iter().map(|r| game.outputs_of(&trees[r.tree])).collect();
        for row in 0..tile.rows() {
            let weights = weights.map(|all| &all[(tile.start() + row) * background.rows..]);
            for others in &background.tiles {
                for start in (0..others.rows()).step_by(GROUP_ROWS) {
                    let rows = GROUP_ROWS.min(others.rows() - start);
                    let weights = weights.map(|own| &own[others.start() + start..][..rows]);
                    let others = Others { tile: others, start, rows, weights };
                    for (remainder, outputs) in self.remainders.iter().zip(&outputs) {
                        let tree = (&trees[remainder.tree], &remainder.wanted[..], &outputs[..]);
                        walk.tree(game.ensemble.level, tree, (tile, row), others);
                    }
                    report(watch, share * rows as f64 / background.rows as f64)?;
                }
            }
            for (out, total) in out.iter_mut().zip(&mut walk.totals) {
                out[row] += T::of(scale * std::mem::take(total));
            }
        }
        Ok(())
    }
}

/// A tree, its wanted nodes, and its chosen outputs.
type Part<'a> = (&'a Tree, &'a [bool], &'a [(usize, usize)]);

impl Walk<'_> {
    fn tree(&mut self, level: Level, part: Part, row: (&Tile, usize), others: Others) {
        dispatch!(level, simd => self.run(simd, part, row, others));
    }

    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, part: Part, (tile, row): (&Tile, usize), others: Others) {
        let (tree, wanted, outputs) = part;
        let everyone = std::array::from_fn(|word| match others.rows.saturating_sub(64 * word) {
            rows @ 0..64 => (1 << rows) - 1,
            _ => u64::MAX,
        });
        self.branches.push(Branch { node: 0, group: everyone, taken: [0; 2], takes: None });
        while let Some(Branch { mut node, mut group, taken, takes }) = self.branches.pop() {
            self.resume(taken, takes);
            while wanted[node] && group != [0; WORDS] {
                if tree.is_leaf(node) {
                    self.pay(tree.value(node), outputs, others.weight(group));
                    break;
                }
                let (test, player) = (tree.nodes[node].test, self.game.players.at(tree, node));
                let (children, passes) = (tree.children(node), tile.passes(test, row));
                let (own, other) = (children[usize::from(!passes)], children[usize::from(passes)]);
                node = own;
                if self.side_of[player] == Some(Side::Row) {
                    continue;
                }
                let mut parting = [0; WORDS];
                for word in 0..others.rows.div_ceil(64).min(WORDS) {
                    let passing = others.tile.passing(simd, test, others.start + 64 * word);
                    parting[word] = group[word] & (passing ^ u64::from(passes).wrapping_neg());
                    group[word] ^= parting[word];
                }
                if parting == [0; WORDS] {
                    continue;
                }
                let taken = [self.sides[0].len(), self.sides[1].len()];
                let mut branch =
                    |node, takes| self.branches.push(Branch { node, group: parting, taken, takes });
                if self.side_of[player].is_some() {
                    branch(other, None);
                } else {
                    branch(other, Some((player, Side::Background)));
                    branch(own, Some((player, Side::Row)));
                }
            }
        }
    }

    #[inline(always)]
    fn resume(&mut self, taken: [usize; 2], takes: Option<(usize, Side)>) {
        for (side, taken) in self.sides.iter_mut().zip(taken) {
            side[taken..].iter().for_each(|&player| self.side_of[player] = None);
            side.truncate(taken);
        }
        if let Some((player, side)) = takes {
            self.side_of[player] = Some(side);
            self.sides[side as usize].push(player);
        }
    }

    /// The leaf is reached when all the row's players are known, and none of the background's.
    #[inline(always)]
    fn pay(&mut self, value: &[f64], outputs: &[(usize, usize)], weight: f64) {
        let [known, unknown] = &self.sides;
        let chance = |a, b| self.orders.chance((known.len(), a), (unknown.len(), b));
        for &(offset, first_slot) in outputs.iter().filter(|&&(offset, _)| value[offset] != 0.0) {
            let (worth, totals) = (weight * value[offset], &mut self.totals[first_slot..]);
            let (gain, loss) = (worth * chance(1, 0), worth * chance(0, 1));
            known.iter().for_each(|&player| totals[player] += gain);
            unknown.iter().for_each(|&player| totals[player] -= loss);
            if self.game.pairs.is_none() {
                continue;
            }
            let mut pay_pairs = |a: usize, partners: &[usize], chance: f64| {
                partners.iter().for_each(|&b| totals[self.game.pair_slot(a, b)] += worth * chance);
            };
            for (at, &player) in known.iter().enumerate() {
                pay_pairs(player, &known[..at], chance(2, 0));
                pay_pairs(player, unknown, -chance(1, 1));
            }
            for (at, &player) in unknown.iter().enumerate() {
                pay_pairs(player, &unknown[..at], chance(0, 2));
            }
        }
    }
}

impl Others<'_> {
    #[inline(always)]
    fn weight(&self, group: Group) -> f64 {
        let Some(weights) = self.weights else {
            return group.iter().map(|word| word.count_ones()).sum::<u32>().into();
        };
        let mut total = 0.0;
        for (word, mut bits) in group.into_iter().enumerate() {
            while bits != 0 {
                total += weights[64 * word + bits.trailing_zeros() as usize];
                bits &= bits - 1;
            }
        }
        total
    }
}
