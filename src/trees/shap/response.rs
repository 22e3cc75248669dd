//! Exact Shapley values of the response: the link of the sum of the trees.
//!
//! For a row and one background row, only the features that send them different ways are players.
//! One subset-sum transform of the leaves that the two can reach gives every coalition's margin.

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;

use super::leaf::sum_subsets;
use super::walk::{GROUP_ROWS, Group, Others, Walk, members};
use super::weights::ShapleyWeights;
use super::{Background, Game};
use crate::error::check_shape;
use crate::tile::{cut, parts};
use crate::{Columns, Error, Tile, Watch, report};

/// The most players of one pair of rows. Each one more doubles the work.
const MOST_PLAYERS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub enum Link {
    Identity,
    Sigmoid,
    /// Across all the outputs of the game.
    Softmax,
    Exp,
    Softplus,
    SignedSquare,
    /// `-2^-x`
    Isolation,
}

impl Link {
    /// `margins` has `coalitions` values for each output in turn.
    fn apply(self, factor: f64, margins: &mut [f64], coalitions: usize) {
        let mut each = |f: fn(f64) -> f64| margins.iter_mut().for_each(|x| *x = f(factor * *x));
        match self {
            Self::Identity => each(|x| x),
            Self::Sigmoid => each(|x| 1.0 / (1.0 + (-x).exp())),
            Self::Exp => each(f64::exp),
            Self::Softplus => each(|x| x.max(0.0) + (-x.abs()).exp().ln_1p()),
            Self::SignedSquare => each(|x| x * x.abs()),
            Self::Isolation => each(|x| -(-x).exp2()),
            Self::Softmax => {
                each(|x| x);
                for coalition in 0..coalitions {
                    let classes = &mut margins[coalition..];
                    let most =
                        classes.iter().step_by(coalitions).fold(f64::MIN, |most, &x| most.max(x));
                    classes.iter_mut().step_by(coalitions).for_each(|x| *x = (*x - most).exp());
                    let total: f64 = classes.iter().step_by(coalitions).sum();
                    classes.iter_mut().step_by(coalitions).for_each(|x| *x /= total);
                }
            }
        }
    }
}

/// A leaf that some background rows reach for some coalitions. Ranges are into [`Pairs`].
struct Cube {
    /// Its known players, then from the middle its unknown ones.
    players: [u32; 3],
    payments: [u32; 2],
}

/// The games of one row with a group of background rows.
struct Pairs<'a> {
    game: &'a Game,
    walk: Walk<'a>,
    cubes: Vec<Cube>,
    players: Vec<u32>,
    /// The place of an output, and what the leaf adds to it.
    payments: Vec<(usize, f64)>,
    /// For each background row, its cubes.
    reached: Vec<Vec<u32>>,
    /// For each player, the background rows that part from the row on it.
    parted: Vec<Group>,
    /// For each player, its bit in the current pair's game.
    bits: Vec<usize>,
    worth: Vec<f64>,
}

impl Game {
    /// Adds to `values`, slot by slot, each row's values against each background row, times that
    /// pair's weight. `weights` is row by row; those of the pairs that were solved become 0.
    pub fn explain_response(
        &self,
        columns: &dyn Columns,
        link: (Link, f64),
        weights: &mut [f64],
        values: &mut [f64],
        watch: Watch,
    ) -> Result<(), Error> {
        let background = self.background.as_ref().filter(|_| self.pairs.is_none());
        let background =
            background.ok_or(Error::Request("the response needs a background, and no pairs"))?;
        let rows = columns.rows();
        self.ensemble.check(columns)?;
        check_shape("weights", rows * background.rows, weights.len())?;
        check_shape("values", self.outputs() * self.stride() * rows, values.len())?;
        let ranges = cut(0..rows, 1);
        let each_row = parts(values, rows, &ranges)
            .into_par_iter()
            .zip(weights.par_chunks_mut(background.rows));
        each_row.zip(ranges).try_for_each_init(
            || Pairs::new(self),
            |pairs, ((mut out, weights), range)| {
                let tile = self.ensemble.tile(columns, range);
                dispatch!(self.ensemble.level, simd => {
                    pairs.explain(simd, (&tile, background), link, weights, &mut out, watch)
                })
            },
        )
    }
}

impl<'a> Pairs<'a> {
    fn new(game: &'a Game) -> Self {
        Self {
            game,
            walk: Walk::new(&game.players),
            cubes: Vec::new(),
            players: Vec::new(),
            payments: Vec::new(),
            reached: vec![Vec::new(); GROUP_ROWS],
            parted: vec![Default::default(); game.players.count()],
            bits: vec![0; game.players.count()],
            worth: Vec::new(),
        }
    }

    #[inline(always)]
    fn explain<S: Simd>(
        &mut self,
        simd: S,
        (tile, background): (&Tile, &Background),
        (link, factor): (Link, f64),
        weights: &mut [f64],
        out: &mut [&mut [f64]],
        watch: Watch,
    ) -> Result<(), Error> {
        let (shapley, mut active) = (ShapleyWeights::new(MOST_PLAYERS), Vec::new());
        for others in Others::all(background) {
            self.collect(simd, tile, others);
            for (other, weight) in weights[others.range()].iter_mut().enumerate() {
                let parts =
                    |&player: &usize| self.parted[player][other / 64] >> (other % 64) & 1 == 1;
                active.clear();
                active.extend((0..self.parted.len()).filter(parts));
                if *weight != 0.0 && active.len() <= MOST_PLAYERS {
                    let (weight, coalitions) = (std::mem::take(weight), 1 << active.len());
                    self.fill_margins(other, &active);
                    link.apply(factor, &mut self.worth, coalitions);
                    let outputs = out.chunks_mut(self.game.stride());
                    for (worth, out) in self.worth.chunks_exact_mut(coalitions).zip(outputs) {
                        divide(worth, &shapley, |bit, value| out[active[bit]][0] += weight * value);
                    }
                }
                report(watch, 1.0 / background.rows as f64)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn collect<S: Simd>(&mut self, simd: S, tile: &Tile, others: Others) {
        let Self { game, walk, cubes, players, payments, reached, parted, .. } = self;
        cubes.clear();
        players.clear();
        payments.clear();
        reached.iter_mut().for_each(Vec::clear);
        parted.fill(Default::default());
        for tree in &game.ensemble.trees {
            let outputs = game.outputs_of(tree);
            walk.run(
                simd,
                (tree, |_| !outputs.is_empty()),
                (tile, 0),
                others,
                #[inline(always)]
                |arrival| {
                    members(arrival.group)
                        .for_each(|other| reached[other].push(cubes.len() as u32));
                    let (first, first_payment) = (players.len() as u32, payments.len() as u32);
                    for &player in arrival.known.iter().chain(arrival.unknown) {
                        players.push(player as u32);
                        parted[player]
                            .iter_mut()
                            .zip(arrival.group)
                            .for_each(|(all, new)| *all |= new);
                    }
                    let payment = |&(offset, slot): &(usize, usize)| {
                        (slot / game.stride(), arrival.value[offset])
                    };
                    payments.extend(outputs.iter().map(payment));
                    cubes.push(Cube {
                        players: [first, first + arrival.known.len() as u32, players.len() as u32],
                        payments: [first_payment, payments.len() as u32],
                    });
                },
            );
        }
    }

    /// The margin of every coalition of `active`, for each output in turn.
    #[inline(always)]
    fn fill_margins(&mut self, other: usize, active: &[usize]) {
        let coalitions = 1 << active.len();
        active.iter().enumerate().for_each(|(bit, &player)| self.bits[player] = 1 << bit);
        self.worth.clear();
        self.worth.resize(self.game.outputs() * coalitions, 0.0);
        for (place, intercept) in self.game.intercepts() {
            self.worth[place * coalitions] = intercept;
        }
        for cube in self.reached[other].iter().map(|&cube| &self.cubes[cube as usize]) {
            let [first, middle, last] = cube.players.map(|at| at as usize);
            let mask =
                |players: &[u32]| players.iter().fold(0, |mask, &p| mask | self.bits[p as usize]);
            let (known, unknown) =
                (mask(&self.players[first..middle]), mask(&self.players[middle..last]));
            for &(place, value) in
                &self.payments[cube.payments[0] as usize..cube.payments[1] as usize]
            {
                // By inclusion and exclusion, "none of `unknown`" is a signed sum over its subsets.
                let mut subset: usize = unknown;
                loop {
                    let sign = u64::from(subset.count_ones()) << 63;
                    self.worth[place * coalitions + (known | subset)] +=
                        f64::from_bits(value.to_bits() ^ sign);
                    if subset == 0 {
                        break;
                    }
                    subset = (subset - 1) & unknown;
                }
            }
        }
        self.worth.chunks_exact_mut(coalitions).for_each(sum_subsets);
    }
}

/// Pays each player its Shapley value, given every coalition's worth, which it overwrites.
#[inline(always)]
fn divide(mut worth: &mut [f64], shapley: &ShapleyWeights, mut pay: impl FnMut(usize, f64)) {
    let (players, empty) = (worth.len().ilog2() as usize, worth[0]);
    let mut outside_total = 0.0;
    for (coalition, worth) in worth.iter_mut().enumerate() {
        let (size, gain) = (coalition.count_ones() as usize, *worth - empty);
        let outside = shapley.chance((size, 0), (players - size, 1));
        outside_total += gain * outside;
        *worth = gain * (outside + shapley.chance((size, 1), (players - size, 0)));
    }
    for player in (0..players).rev() {
        let (without, with) = worth.split_at_mut(1 << player);
        pay(player, with.iter().sum::<f64>() - outside_total);
        without.iter_mut().zip(with).for_each(|(without, with)| *without += *with);
        worth = without;
    }
}
