//! The game that is played on an ensemble: its players, its reference, and the layout of results.

use std::sync::Arc;

use rayon::prelude::*;

use super::paths::Paths;
use crate::error::check_shape;
use crate::tile::TILE_ROWS;
use crate::{Columns, Ensemble, Error, Tile, Tree};

/// Which player each input belongs to. The inputs of one player are known or unknown together.
pub struct Players {
    of_input: Vec<u32>,
    count: usize,
}

impl Players {
    pub fn new(ensemble: &Ensemble, of_column: &[u32], count: usize) -> Result<Self, Error> {
        let player =
            |column| of_column.get(column).copied().filter(|&p: &u32| (p as usize) < count);
        let of_input = ensemble.inputs.iter().map(|input| player(input.column));
        let of_input = of_input.collect::<Option<_>>();
        Ok(Self { of_input: of_input.ok_or(Error::Request("a column has no player"))?, count })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The player that decides a split.
    #[inline(always)]
    pub fn at(&self, tree: &Tree, node: usize) -> usize {
        self.of_input[tree.nodes[node].item as usize] as usize
    }
}

/// Reference rows, which stand in for the players that are unknown.
pub struct Background {
    pub(crate) tiles: Vec<Tile>,
    pub(crate) rows: usize,
    /// How many times each row counts, if not once.
    pub(crate) weights: Option<Vec<f64>>,
}

impl Background {
    pub fn new(ensemble: &Ensemble, columns: &dyn Columns) -> Result<Self, Error> {
        ensemble.check(columns)?;
        let rows = columns.rows();
        if rows == 0 {
            return Err(Error::Request("the background has no rows"));
        }
        let tile = |start: usize| ensemble.tile(columns, start..rows.min(start + TILE_ROWS));
        let tiles = (0..rows).into_par_iter().step_by(TILE_ROWS).map(tile).collect();
        Ok(Self { tiles, rows, weights: None })
    }

    /// The same rows, each of which counts by its weight.
    pub fn weighted(self, weights: Option<Vec<f64>>) -> Result<Self, Error> {
        weights.as_deref().map(|weights| check_weights(weights, self.rows)).transpose()?;
        Ok(Self { weights, ..self })
    }

    /// The weight of all the rows.
    pub(crate) fn total(&self) -> f64 {
        self.weights.as_ref().map_or(self.rows as f64, |weights| weights.iter().sum())
    }
}

pub(crate) fn check_weights(weights: &[f64], rows: usize) -> Result<(), Error> {
    check_shape("weights", rows, weights.len())?;
    let total: f64 = weights.iter().sum();
    let valid = weights.iter().all(|&weight| weight > 0.0) && total.is_finite();
    if valid { Ok(()) } else { Err(Error::Request("weights must be finite and above 0")) }
}

/// A result has a *slot* for each chosen output and player, and for each pair that a path joins.
pub struct Game {
    pub(crate) ensemble: Arc<Ensemble>,
    pub(crate) players: Players,
    /// Without one, unknown players follow the training covers.
    pub(crate) background: Option<Background>,
    /// The pairs in order, if interactions are wanted.
    pub(crate) pairs: Option<Vec<(u32, u32)>>,
    /// Where the pairs of each player begin.
    first_pair: Vec<usize>,
    /// For each output of the model, its place among the chosen.
    places: Vec<Option<usize>>,
}

impl Game {
    pub fn new(
        ensemble: Arc<Ensemble>,
        players: Players,
        background: Option<Background>,
        outputs: &[usize],
        interactions: bool,
    ) -> Result<Self, Error> {
        check_shape("inputs", ensemble.inputs.len(), players.of_input.len())?;
        let mut places = vec![None; ensemble.outputs()];
        for (place, &output) in outputs.iter().enumerate() {
            match places.get_mut(output) {
                Some(slot @ None) => *slot = Some(place),
                _ => return Err(Error::Request("an output is unknown or repeated")),
            }
        }
        let mut game =
            Self { ensemble, players, background, pairs: None, first_pair: vec![], places };
        if interactions {
            let mut pairs = Vec::new();
            for (player, partners) in game.partners().into_iter().enumerate() {
                game.first_pair.push(pairs.len());
                pairs.extend(partners.into_iter().map(|partner| (player as u32, partner)));
            }
            game.first_pair.push(pairs.len());
            game.pairs = Some(pairs);
        }
        Ok(game)
    }

    /// The pairs of players that have slots, after the players' own.
    pub fn pairs(&self) -> &[(u32, u32)] {
        self.pairs.as_deref().unwrap_or_default()
    }

    pub fn outputs(&self) -> usize {
        self.places.iter().flatten().count()
    }

    /// Slots an output.
    pub fn stride(&self) -> usize {
        self.players.count + self.pairs().len()
    }

    /// A rough count of the steps that one row may take.
    pub fn work(&self) -> usize {
        let groups = self.background.as_ref().map_or(1, |background| background.rows.div_ceil(16));
        self.ensemble.nodes().saturating_mul(groups)
    }

    /// The slot, within an output, of two players that some path joins.
    #[inline]
    pub(crate) fn pair_slot(&self, a: usize, b: usize) -> usize {
        let (first, second) = (a.min(b), a.max(b) as u32);
        let partners = self.first_pair[first]..self.first_pair[first + 1];
        self.players.count
            + partners.start
            + self.pairs()[partners].partition_point(|pair| pair.1 < second)
    }

    /// For each chosen output of a tree: its place in a leaf's value, and its first slot.
    pub(crate) fn outputs_of(&self, tree: &Tree) -> Vec<(usize, usize)> {
        let places = self.places[tree.outputs.clone()].iter().enumerate();
        places.filter_map(|(offset, place)| Some((offset, (*place)? * self.stride()))).collect()
    }

    /// The place and the intercept of each chosen output.
    pub(crate) fn intercepts(&self) -> impl Iterator<Item = (usize, f64)> {
        self.places
            .iter()
            .zip(&self.ensemble.intercept)
            .filter_map(|(place, &offset)| Some(((*place)?, offset)))
    }

    /// For each player, the later players that share a path with it, in order.
    fn partners(&self) -> Vec<Vec<u32>> {
        let mut partners = vec![Vec::new(); self.players.count];
        for tree in self.ensemble.trees.iter().filter(|tree| !self.outputs_of(tree).is_empty()) {
            let paths = Paths::new(tree, &self.players);
            let first_on_path =
                |&node: &usize| !tree.is_leaf(node) && paths.earlier(node).is_none();
            for node in (0..tree.nodes.len()).filter(first_on_path) {
                let player = self.players.at(tree, node);
                for (above, _) in paths.above(node) {
                    let other = self.players.at(tree, above);
                    let (known, partner) =
                        (&mut partners[player.min(other)], player.max(other) as u32);
                    if let Err(place) = known.binary_search(&partner) {
                        known.insert(place, partner);
                    }
                }
            }
        }
        partners
    }
}
