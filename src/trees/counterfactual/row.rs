//! One row's problem: what each cell costs, and what each point is worth.

use super::cells::{CellSet, Run};
use super::leaves::Leaves;
use super::{Goal, Limits};
use crate::Error;

/// A cell for each lever.
pub(super) type Point = Vec<usize>;

/// What all the rows of a call share.
pub(super) struct Task<'a> {
    pub model: &'a Leaves,
    pub goal: &'a Goal,
    pub limits: Limits,
    /// Form by form, the value of each leaf.
    pub values: Vec<Vec<f64>>,
    /// For each form, more than rounding can take from a bound on it.
    pub noise: Vec<f64>,
}

pub(super) struct Row<'a> {
    pub task: &'a Task<'a>,
    /// For each cell. Staying is free, and a forbidden move is infinite.
    pub cost: &'a [f64],
    /// For each lever, its cheapest move. Costs never fall with the distance from it.
    nearest: Vec<u32>,
    /// For each condition, whether staying passes it.
    pub passed: &'a [bool],
    pub permitted: CellSet,
    /// The leaves that permitted cells can reach.
    pub live: Vec<u32>,
    /// The forms' values without any tree.
    pub start: Vec<f64>,
}

impl<'a> Row<'a> {
    /// `forms` are the row's own, so whatever the model adds to its trees is carried along.
    pub fn new(
        task: &'a Task<'a>,
        cost: &'a [f64],
        passed: &'a [bool],
        forms: Vec<f64>,
    ) -> Result<Self, Error> {
        let model = task.model;
        let (mut permitted, mut nearest) = (CellSet::empty(cost.len()), Vec::new());
        for lever in 0..model.levers() {
            let stay = model.starts[lever] as usize;
            let (mut cheapest, mut last, mut rising) = (stay + 1, f64::INFINITY, false);
            let mut sound = cost[stay] == 0.0;
            permitted.flip(stay);
            let moves = cost[..model.starts[lever + 1] as usize].iter().enumerate().skip(stay + 1);
            for (cell, &price) in moves.filter(|(_, price)| **price != f64::INFINITY) {
                permitted.flip(cell);
                sound &= price > 0.0 && !(rising && price < last);
                rising |= price > last;
                cheapest = if price < last { cell } else { cheapest };
                last = price;
            }
            if !sound {
                return Err(Error::Request("a lever's costs must be positive, and fall then rise"));
            }
            nearest.push(cheapest as u32);
        }
        let mut row = Self { task, cost, nearest, passed, permitted, live: vec![], start: forms };
        let can_move = |lever| row.permitted.last(&model.cells(lever)) > Some(row.stay(lever));
        let movable: Vec<bool> = (0..model.levers()).map(can_move).collect();
        for leaf in 0..model.leaves.len() as u32 {
            let mut reached = true;
            let open = model.path(leaf).iter().all(|&at| {
                reached &= passed[at as usize];
                passed[at as usize]
                    || movable[model.conditions[at as usize].lever as usize]
                        && model.runs_of(at).iter().any(|run| row.permitted.first(run).is_some())
            });
            if open {
                row.live.push(leaf);
            }
            if reached {
                for (start, values) in row.start.iter_mut().zip(&task.values) {
                    *start -= values[leaf as usize];
                }
            }
        }
        Ok(row)
    }

    #[inline]
    pub fn stay(&self, lever: usize) -> usize {
        self.task.model.starts[lever] as usize
    }

    pub fn origin(&self) -> Point {
        (0..self.task.model.levers()).map(|lever| self.stay(lever)).collect()
    }

    /// A point's cost and its number of changes.
    pub fn price(&self, point: &[usize]) -> (f64, usize) {
        let costs = point.iter().map(|&cell| self.cost[cell]);
        (costs.clone().sum(), costs.filter(|&cost| cost > 0.0).count())
    }

    #[inline]
    pub fn passes(&self, condition: u32, point: &[usize]) -> bool {
        let lever = self.task.model.conditions[condition as usize].lever as usize;
        if point[lever] == self.stay(lever) {
            return self.passed[condition as usize];
        }
        self.task.model.runs_of(condition).iter().any(|run| run.contains(&(point[lever] as u32)))
    }

    /// The cheapest of a lever's moves that are in both `runs` and `cells`.
    #[inline]
    pub fn cheapest_move(&self, lever: usize, runs: &[Run], cells: &CellSet) -> Option<usize> {
        let middle = self.nearest[lever];
        let above = runs.iter().find_map(|run| cells.first(&(run.start.max(middle)..run.end)));
        let below = runs.iter().rev().find_map(|run| cells.last(&(run.start..run.end.min(middle))));
        match (above, below) {
            (Some(a), Some(b)) => Some(if self.cost[b] < self.cost[a] { b } else { a }),
            (a, b) => a.or(b),
        }
    }

    /// The forms at every point that differs from `point` in one lever, cell by cell.
    ///
    /// Only a leaf that fails exactly one condition can be reached so. It gives its tree's gain to
    /// the runs of that condition, which are noted by their ends and then summed.
    pub fn neighbours(&self, point: &[usize], table: &mut Vec<f64>) {
        let (model, values) = (self.task.model, &self.task.values);
        let width = values.len();
        table.clear();
        table.resize((model.cell_count() + 1) * width, 0.0);
        let (mut forms, mut near) = (self.start.clone(), Vec::new());
        for tree in model.by_tree(&self.live) {
            let mut here = 0;
            for &leaf in tree {
                let mut failed = model.path(leaf).iter().filter(|&&at| !self.passes(at, point));
                match (failed.next(), failed.next()) {
                    (None, _) => here = leaf as usize,
                    (Some(&condition), None) => near.push((condition, leaf as usize)),
                    _ => {}
                }
            }
            for (form, values) in values.iter().enumerate() {
                forms[form] += values[here];
                for &(condition, leaf) in &near {
                    let gain = values[leaf] - values[here];
                    let mut add = |run: &Run| {
                        table[run.start as usize * width + form] += gain;
                        table[run.end as usize * width + form] -= gain;
                    };
                    model.runs_of(condition).iter().for_each(&mut add);
                    if self.passed[condition as usize] {
                        let stay =
                            model.starts[model.conditions[condition as usize].lever as usize];
                        add(&(stay..stay + 1));
                    }
                }
            }
            near.clear();
        }
        for cell in table.chunks_exact_mut(width) {
            for (step, form) in cell.iter_mut().zip(&mut forms) {
                *form += *step;
                *step = *form;
            }
        }
    }
}
