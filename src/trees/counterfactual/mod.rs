//! The cheapest change to a row that takes its margins to a goal.
//!
//! A *lever* is something that can change, such as one of the user's columns. It decides some of
//! the model's columns, and has *cells*: first to stay as it is, then its *moves*, within each of
//! which every split has one outcome. A row gives each cell a cost, which is where all constraints
//! end. A *point* is a cell for each lever, and a *box* is a set of cells for each.

mod bound;
mod cells;
mod climb;
mod goal;
mod knapsack;
mod leaves;
mod row;

use std::sync::Arc;

use rayon::prelude::*;

use crate::error::check_shape;
use crate::{Columns, Ensemble, Error, Watch, report};
use bound::Prover;
use climb::Best;
pub use goal::{Bend, Goal, Term};
use leaves::Leaves;
use row::{Point, Row, Task};

/// Rows differ a thousandfold in their work, so threads take few at a time.
const TILE_ROWS: usize = 8;
/// Rounding moves a sum of trees by less than this share of its largest possible size.
const NOISE: f64 = 1e-13;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most levers that one plan moves.
    pub changes: usize,
    /// The most plans for a row.
    pub plans: usize,
    /// The most boxes to search for one plan.
    pub boxes: usize,
}

/// One lever of a plan. Moves are numbered within their lever.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub lever: usize,
    pub to: usize,
    /// The first and last of the neighbouring moves that would serve as well.
    pub works: (usize, usize),
}

/// A row's plans as they were found. None changes all the levers that an earlier one does.
#[derive(Debug, Default)]
pub struct Answer {
    pub plans: Vec<Vec<Change>>,
    /// How many searches in a row ended with a proof. One more than `plans` means no other exists.
    pub proved: usize,
}

/// Some rows, each short of the goal.
pub struct Rows<'a> {
    pub columns: &'a dyn Columns,
    /// Row by row, each of the model's margins.
    pub margins: &'a [f64],
    /// Row by row, each cell's cost: 0 to stay, and infinite where forbidden. Along a lever's
    /// moves, the finite costs must fall and then rise.
    pub costs: &'a [f64],
}

pub struct Recourse {
    ensemble: Arc<Ensemble>,
    leaves: Leaves,
}

impl Recourse {
    /// `owners` has each column's lever, and `counts` each lever's number of moves. Row `i` of
    /// `moves` holds the columns after every lever's move `i`.
    pub fn new(
        ensemble: Arc<Ensemble>,
        owners: &[usize],
        counts: &[usize],
        moves: &dyn Columns,
    ) -> Result<Self, Error> {
        ensemble.check(moves)?;
        check_shape("owners", moves.count(), owners.len())?;
        if counts.is_empty() || owners.iter().any(|&lever| lever >= counts.len()) {
            return Err(Error::Request("a column belongs to a lever that does not exist"));
        }
        let (mut starts, mut cells) = (vec![0], 0);
        for &count in counts {
            cells += count.min(moves.rows()) + 1;
            if count > moves.rows() || cells >= 1 << 31 {
                return Err(Error::Request("a lever has too many moves"));
            }
            starts.push(cells as u32);
        }
        let tile = ensemble.tile(moves, 0..moves.rows());
        Ok(Self { leaves: Leaves::new(&ensemble, owners, starts, &tile), ensemble })
    }

    /// `room` is how far a margin must clear the goal for a neighbouring move to count as working.
    pub fn solve(
        &self,
        rows: &Rows,
        goal: &Goal,
        limits: Limits,
        room: f64,
        watch: Watch,
    ) -> Result<Vec<Answer>, Error> {
        let (count, outputs) = (rows.columns.rows(), self.ensemble.outputs());
        let cells = self.leaves.cell_count();
        self.ensemble.check(rows.columns)?;
        check_shape("margins", count * outputs, rows.margins.len())?;
        check_shape("costs", count * cells, rows.costs.len())?;
        goal.terms
            .iter()
            .try_for_each(|term| check_shape("weights", outputs, term.weights.len()))?;
        if !rows.margins.iter().all(|margin| margin.is_finite()) {
            return Err(Error::Request("a row's margin is not finite"));
        }
        let task = self.task(goal, limits);
        let solve_tile = |(prover, passed): &mut (Prover, Vec<bool>), first: usize| {
            let tile = self.ensemble.tile(rows.columns, first..count.min(first + TILE_ROWS));
            let mut answers = Vec::new();
            for at in first..first + tile.rows() {
                self.leaves.passed(&tile, at - first, passed);
                let margins = &rows.margins[at * outputs..][..outputs];
                let forms = goal.terms.iter().map(|term| term.offset + dot(&term.weights, margins));
                let row =
                    Row::new(&task, &rows.costs[at * cells..][..cells], passed, forms.collect())?;
                answers.push(answer(&row, prover, room, watch)?);
                report(watch, 1.0)?;
            }
            Ok(answers)
        };
        let firsts = (0..count).into_par_iter().step_by(TILE_ROWS).with_max_len(4);
        let tiles: Result<Vec<_>, Error> = firsts.map_init(Default::default, solve_tile).collect();
        Ok(tiles?.into_iter().flatten().collect())
    }

    fn task<'a>(&'a self, goal: &'a Goal, limits: Limits) -> Task<'a> {
        let (mut values, mut noise) = (Vec::new(), Vec::new());
        for term in &goal.terms {
            let (mut of_leaves, mut reach) = (Vec::new(), 0.0);
            for leaves in self.leaves.leaves.chunk_by(|a, b| a.tree == b.tree) {
                let tree = &self.ensemble.trees()[leaves[0].tree as usize];
                let (weights, first) = (&term.weights[tree.outputs.clone()], of_leaves.len());
                of_leaves
                    .extend(leaves.iter().map(|leaf| dot(weights, tree.value(leaf.node as _))));
                reach += of_leaves[first..].iter().fold(0.0, |most, value| value.abs().max(most));
            }
            values.push(of_leaves);
            noise.push(NOISE * reach);
        }
        Task { model: &self.leaves, goal, limits, values, noise }
    }
}

fn dot(weights: &[f64], values: &[f64]) -> f64 {
    weights.iter().zip(values).map(|(weight, value)| weight * value).sum()
}

fn answer(row: &Row, prover: &mut Prover, room: f64, watch: Watch) -> Result<Answer, Error> {
    let (mut answer, mut barred) = (Answer::default(), Vec::new());
    while answer.plans.len() < row.task.limits.plans {
        let mut best = Best::new(row, &barred);
        best.start();
        let proved = prover.prove(&mut best, watch)?;
        if !proved {
            best.polish();
        }
        answer.proved += usize::from(proved && answer.proved == answer.plans.len());
        let Some(point) = best.point else { break };
        let plan = changes(row, &point, room);
        barred.push(plan.iter().map(|change| change.lever).collect());
        answer.plans.push(plan);
        report(watch, 0.0)?;
        if barred.last().is_some_and(Vec::is_empty) {
            break; // The row meets the goal as it is, by rounding. The caller looks again.
        }
    }
    Ok(answer)
}

fn changes(row: &Row, point: &Point, room: f64) -> Vec<Change> {
    let (goal, mut table) = (row.task.goal, Vec::new());
    // A lone change's alternatives are the row's own neighbours, which are known already.
    let origin = row.origin();
    row.neighbours(if row.price(point).1 == 1 { &origin } else { point }, &mut table);
    let room_of = |term: &Term| room * term.weights.iter().map(|weight| weight.abs()).sum::<f64>();
    let rooms: Vec<f64> = goal.terms.iter().map(room_of).collect();
    let works = |cell: &usize| {
        row.permitted.has(*cell)
            && goal.holds(|form| table[cell * rooms.len() + form] - rooms[form])
    };
    let moved = point.iter().enumerate().filter(|&(lever, &cell)| cell != row.stay(lever));
    let change = |(lever, &cell): (usize, &usize)| {
        let (first, end) = (row.stay(lever) + 1, row.task.model.starts[lever + 1] as usize);
        let below = (first..cell).rev().take_while(works).count();
        let (to, above) = (cell - first, (cell + 1..end).take_while(works).count());
        Change { lever, to, works: (to - below, to + above) }
    };
    moved.map(change).collect()
}
