//! Values against a background without tables: the sparse route, for deep trees and few rows.
//!
//! Each leaf that a [`Walk`] arrives at pays its players in closed form.

use fearless_simd::{dispatch, prelude::*};

use super::Game;
use super::walk::{Arrival, Others, Walk, members};
use super::weights::ShapleyWeights;
use crate::simd::Real;
use crate::{Error, Tile, Watch, report};

/// The part of a tree that is left to this route.
pub(crate) struct Remainder {
    pub tree: usize,
    pub wanted: Vec<bool>,
    /// See [`Game::outputs_of`].
    pub outputs: Vec<(usize, usize)>,
    pub most_players: usize,
}

pub(crate) struct Interventional {
    remainders: Vec<Remainder>,
    shapley: ShapleyWeights,
}

impl Interventional {
    pub fn new(mut remainders: Vec<Remainder>) -> Self {
        remainders.retain(|remainder| remainder.wanted[0]);
        let most = remainders.iter().map(|remainder| remainder.most_players).max();
        Self { remainders, shapley: ShapleyWeights::new(most.unwrap_or(0)) }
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
        let (mut walk, mut totals) = (Walk::new(&game.players), vec![0.0; out.len()]);
        let scale = if weights.is_some() { 1.0 } else { 1.0 / background.total() };
        for row in 0..tile.rows() {
            let weights = weights.map(|all| &all[(tile.start() + row) * background.rows..]);
            let weights = weights.or(background.weights.as_deref());
            for others in Others::all(background) {
                let others = (others, weights.map(|all_weights| &all_weights[others.range()]));
                dispatch!(game.ensemble.level, simd => {
                    self.add_row(simd, (game, &mut walk), (tile, row), others, &mut totals)
                });
                report(watch, share * others.0.rows as f64 / background.rows as f64)?;
            }
            for (out, total) in out.iter_mut().zip(&mut totals) {
                out[row] += T::of(scale * std::mem::take(total));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_row<S: Simd>(
        &self,
        simd: S,
        (game, walk): (&Game, &mut Walk),
        row: (&Tile, usize),
        (others, weights): (Others, Option<&[f64]>),
        totals: &mut [f64],
    ) {
        for Remainder { tree, wanted, outputs, .. } in &self.remainders {
            let tree = (&game.ensemble.trees[*tree], |node: usize| wanted[node]);
            walk.run(
                simd,
                tree,
                row,
                others,
                #[inline(always)]
                |arrival| {
                    let weight = match weights {
                        Some(weights) => members(arrival.group).map(|other| weights[other]).sum(),
                        None => f64::from(
                            arrival.group.iter().map(|word| word.count_ones()).sum::<u32>(),
                        ),
                    };
                    for &(offset, first_slot) in outputs {
                        self.pay(
                            game,
                            &arrival,
                            weight * arrival.value[offset],
                            &mut totals[first_slot..],
                        );
                    }
                },
            );
        }
    }

    #[inline(always)]
    fn pay(
        &self,
        game: &Game,
        &Arrival { known, unknown, .. }: &Arrival,
        worth: f64,
        totals: &mut [f64],
    ) {
        if worth == 0.0 {
            return;
        }
        let chance = |a, b| self.shapley.chance((known.len(), a), (unknown.len(), b));
        let (gain, loss) = (worth * chance(1, 0), worth * chance(0, 1));
        known.iter().for_each(|&player| totals[player] += gain);
        unknown.iter().for_each(|&player| totals[player] -= loss);
        if game.pairs.is_none() {
            return;
        }
        let mut pay_pairs = |a: usize, partners: &[usize], chance: f64| {
            partners.iter().for_each(|&b| totals[game.pair_slot(a, b)] += worth * chance);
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
