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
    /// The neighbours of the row itself, from which most climbs start.
    at_origin: Vec<f64>,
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
        let (live, at_origin) = (Vec::new(), Vec::new());
        let mut row =
            Self { task, cost, nearest, passed, permitted, live, start: forms, at_origin };
        // For each condition: 0 if staying passes it, 1 if only a move does, and 2 if nothing does.
        let mut states: Vec<u8> = passed.iter().map(|&passed| 2 * u8::from(!passed)).collect();
        for (lever, conditions) in model.of_lever.iter().enumerate() {
            if row.permitted.last(&model.cells(lever)) > Some(row.stay(lever)) {
                for &at in conditions.iter().filter(|&&at| !passed[at as usize]) {
                    let open =
                        model.runs_of(at).iter().any(|run| row.permitted.first(run).is_some());
                    states[at as usize] = 2 - u8::from(open);
                }
            }
        }
        for leaf in 0..model.leaves.len() as u32 {
            let state = model.path(leaf).iter().fold(0, |state, &at| state | states[at as usize]);
            if state < 2 {
                row.live.push(leaf);
            }
            if state == 0 {
                for (start, values) in row.start.iter_mut().zip(&task.values) {
                    *start -= values[leaf as usize];
                }
            }
        }
        let mut table = Vec::new();
        row.tabulate(&row.origin(), &mut table);
        row.at_origin = table;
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
    pub fn neighbours(&self, point: &[usize], table: &mut Vec<f64>) {
        if self.price(point).1 == 0 {
            table.clone_from(&self.at_origin);
        } else {
            self.tabulate(point, table);
        }
    }

    /// Only a leaf that fails exactly one condition can be reached so. It gives its tree's gain to
    /// the runs of that condition, which are noted by their ends and then summed.
    fn tabulate(&self, point: &[usize], table: &mut Vec<f64>) {
        let (model, values) = (self.task.model, &self.task.values);
        let width = values.len();
        table.clear();
        table.resize((model.cell_count() + 1) * width, 0.0);
        let (mut forms, mut near) = (self.start.clone(), Vec::new());
        let mut passes = self.passed.to_vec();
        for lever in (0..point.len()).filter(|&lever| point[lever] != self.stay(lever)) {
            model.of_lever[lever]
                .iter()
                .for_each(|&at| passes[at as usize] = self.passes(at, point));
        }
        for tree in model.by_tree(&self.live) {
            let mut here = 0;
            for &leaf in tree {
                // Counted without branches, which these tests would mislead.
                let (mut failures, mut failed) = (0, 0);
                for &at in model.path(leaf) {
                    let fails = u32::from(!passes[at as usize]);
                    (failures, failed) = (failures + fails, failed | (fails * at));
                }
                match failures {
                    0 => here = leaf as usize,
                    1 => near.push((failed, leaf as usize)),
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
