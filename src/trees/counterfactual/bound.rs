//! Branch and bound over boxes. A search that runs out of boxes has proved its answer.
//!
//! In a box, let `p` be the cheapest point. Each form has a ceiling that adds up over levers:
//! `form(z) <= form(p) + sum over j of ceiling[z_j]`, for every `z` that could beat the best plan.
//! A knapsack over that ceiling spends the budget once, which a sum of each tree's best leaf
//! does not. It drops the box, or strikes out the cells that can be in no better plan.

use std::ops::Range;
use std::rc::Rc;

use super::cells::{CellSet, Run};
use super::climb::Best;
use super::knapsack::{Knapsack, step};
use super::row::{Point, Row};
use crate::{Error, Watch, report};

const BOXES_A_REPORT: usize = 64;
/// In the place of a condition's extra cost, where the cheapest point passes it.
const PASSED: f64 = -1.0;

#[derive(Clone)]
struct Region {
    cells: CellSet,
    /// The leaves that a better plan could reach, in the trees that have more than one such.
    live: Rc<[u32]>,
    /// The forms without those trees.
    settled: Vec<f64>,
}

/// A condition that the cheapest point fails, and the least extra cost of passing it.
#[derive(Clone, Copy)]
struct Need {
    condition: u32,
    extra: f64,
    /// The most that it was charged for any form of the neediest clause.
    charge: f64,
}

/// A leaf that a better plan could reach in the place of `here`.
struct Rival {
    leaf: u32,
    here: u32,
    needs: Range<usize>,
}

/// Buffers that last from box to box, and from row to row.
#[derive(Default)]
pub(super) struct Prover {
    /// For each condition, the last box in which it was priced, and its extra cost there.
    priced: Vec<(u64, f64)>,
    boxes: u64,
    needs: Vec<Need>,
    rivals: Vec<Rival>,
    /// For each cell: its extra cost in the knapsack's steps, and its charge in the current tree.
    steps: Vec<u8>,
    paid: Vec<f64>,
    /// Form by form, for each cell: the ceiling, and the form's bound given that cell.
    ceilings: Vec<Vec<f64>>,
    bounds: Vec<Vec<f64>>,
    knapsacks: Vec<Knapsack>,
}

impl Prover {
    /// Improves `best`, and says whether it is now proved: the cheapest plan, or that none exists.
    pub fn prove(&mut self, best: &mut Best, watch: Watch) -> Result<bool, Error> {
        let row = best.row;
        let (cells, forms) = (row.cost.len(), row.start.len());
        self.priced.resize(row.passed.len(), (0, 0.0));
        self.steps.resize(cells, 0);
        self.paid.resize(cells, 0.0);
        self.ceilings.resize_with(forms, || vec![0.0; cells]);
        self.bounds.resize_with(forms, || vec![0.0; cells]);
        self.knapsacks.resize_with(forms, Knapsack::default);
        let (cells, settled) = (row.permitted.clone(), row.start.clone());
        let mut pending = vec![Region { cells, live: row.live[..].into(), settled }];
        for visited in 1..=row.task.limits.boxes {
            let Some(region) = pending.pop() else { break };
            self.visit(best, region, &mut pending);
            if visited % BOXES_A_REPORT == 0 {
                report(watch, 0.0)?;
            }
        }
        Ok(pending.is_empty())
    }

    fn visit(&mut self, best: &mut Best, mut region: Region, pending: &mut Vec<Region>) {
        let (row, task) = (best.row, best.row.task);
        let Some(point) = cheapest_point(row, &region.cells) else { return };
        let (spent, changes) = row.price(&point);
        let slack = best.limit - spent;
        // Staying is always cheapest, so every point of the box makes this point's changes.
        let barred = |set: &Vec<usize>| set.iter().all(|&lever| point[lever] != row.stay(lever));
        if slack <= 0.0 || changes > task.limits.changes || best.barred.iter().any(barred) {
            return;
        }
        let mut open = Vec::new();
        for (lever, &here) in point.iter().enumerate() {
            let (free, mut count) = (best.may_move(&point, changes, lever), 0);
            region.cells.retain(&task.model.cells(lever), |cell| {
                let extra = row.cost[cell] - row.cost[here];
                let kept = cell == here || free && extra < slack;
                self.steps[cell] = step(extra, slack);
                count += usize::from(kept);
                kept
            });
            if count > 1 {
                open.push(task.model.cells(lever));
            }
        }

        let forms = self.sift(row, &mut region, &point, slack, task.limits.changes - changes);
        if task.goal.holds(|form| forms[form]) {
            return best.accept(point);
        }
        let neediest = task.goal.neediest(&forms);
        let mut tops = forms.clone();
        for (form, top) in tops.iter_mut().enumerate() {
            self.charge(row, &region.cells, form, slack, neediest.contains(&form));
            let ceiling = &self.ceilings[form];
            *top += task.noise[form]
                + self.knapsacks[form].fill(&open, &region.cells, &self.steps, ceiling);
        }
        if !task.goal.holds(|form| tops[form]) {
            return;
        }

        let promising = self.strike(row, &mut region.cells, &open, &forms, neediest);
        if !point.iter().all(|&cell| region.cells.has(cell)) {
            return pending.push(region);
        }
        // Without a promising cell, nothing here lifts the neediest clause.
        if let Some(condition) = promising.and_then(|cell| self.most_charged(row, cell)) {
            let mut inside = region.clone();
            each_cell(row, condition, &inside.cells, |cell| region.cells.flip(cell));
            let lever = task.model.conditions[condition as usize].lever as usize;
            inside.cells.retain(&task.model.cells(lever), |cell| !region.cells.has(cell));
            pending.extend([region, inside]);
        }
    }

    /// Drops the leaves that cost `slack` or need more than `spare` further changes, lists the
    /// rest as rivals, and returns the forms at `point`.
    fn sift(
        &mut self,
        row: &Row,
        region: &mut Region,
        point: &[usize],
        slack: f64,
        spare: usize,
    ) -> Vec<f64> {
        let (model, values) = (row.task.model, &row.task.values);
        self.boxes += 1;
        self.needs.clear();
        self.rivals.clear();
        let (mut forms, mut kept) = (region.settled.clone(), Vec::with_capacity(region.live.len()));
        for tree in model.by_tree(&region.live) {
            let (first_rival, mut here) = (self.rivals.len(), tree[0]);
            for &leaf in tree {
                let (first, mut cost, mut fresh) = (self.needs.len(), 0.0, 0);
                let reached = model.path(leaf).iter().all(|&condition| {
                    let lever = model.conditions[condition as usize].lever as usize;
                    let priced = &mut self.priced[condition as usize];
                    if priced.0 != self.boxes {
                        *priced = (self.boxes, extra_cost(row, condition, point, &region.cells));
                    }
                    if priced.1 != PASSED {
                        self.needs.push(Need { condition, extra: priced.1, charge: 0.0 });
                        cost += priced.1;
                        fresh += usize::from(point[lever] == row.stay(lever));
                    }
                    cost < slack && fresh <= spare
                });
                if !reached {
                    self.needs.truncate(first);
                    continue;
                }
                kept.push(leaf);
                if self.needs.len() == first {
                    here = leaf;
                } else {
                    self.rivals.push(Rival { leaf, here, needs: first..self.needs.len() });
                }
            }
            let rivals = &mut self.rivals[first_rival..];
            rivals.iter_mut().for_each(|rival| rival.here = here);
            rivals.sort_by_key(|rival| rival.needs.len());
            for (form, values) in values.iter().enumerate() {
                forms[form] += values[here as usize];
                if rivals.is_empty() {
                    region.settled[form] += values[here as usize];
                }
            }
            if rivals.is_empty() {
                kept.pop();
            }
        }
        region.live = kept.into();
        forms
    }

    /// Makes a form's ceiling. Within a tree, the charges on any cells that lead to a rival add up
    /// to at least its gain: what earlier rivals' charges leave owing is shared by cost.
    fn charge(&mut self, row: &Row, cells: &CellSet, form: usize, slack: f64, noted: bool) {
        let (values, ceiling) = (&row.task.values[form], &mut self.ceilings[form]);
        ceiling.fill(0.0);
        let (mut touched, mut covered) = (Vec::new(), Vec::new());
        let weight = |need: &Need| need.extra + 1e-9 * slack;
        for tree in self.rivals.chunk_by(|a, b| a.here == b.here) {
            for rival in tree {
                let mut owed = values[rival.leaf as usize] - values[rival.here as usize];
                if owed <= 0.0 {
                    continue;
                }
                let needs = &mut self.needs[rival.needs.clone()];
                covered.clear();
                covered.resize(needs.len(), 0.0);
                if needs.len() > 1 && !touched.is_empty() {
                    for (need, least) in needs.iter().zip(&mut covered) {
                        *least = f64::INFINITY;
                        each_cell(row, need.condition, cells, |cell| {
                            *least = least.min(self.paid[cell]);
                        });
                        owed -= *least;
                    }
                }
                if owed <= 0.0 {
                    continue;
                }
                let weights: f64 = needs.iter().map(weight).sum();
                for (need, least) in needs.iter_mut().zip(&covered) {
                    let charge = least + owed * (weight(need) / weights);
                    need.charge = if noted { need.charge.max(charge) } else { need.charge };
                    each_cell(row, need.condition, cells, |cell| {
                        let rise = (charge - self.paid[cell]).max(0.0);
                        self.paid[cell] += rise;
                        ceiling[cell] += rise;
                    });
                    touched.push(need.condition);
                }
            }
            for condition in touched.drain(..) {
                each_cell(row, condition, cells, |cell| self.paid[cell] = 0.0);
            }
        }
    }

    /// Strikes out the cells with which the goal is out of reach, and returns the one of the rest
    /// that promises most to the `neediest` forms.
    fn strike(
        &mut self,
        row: &Row,
        cells: &mut CellSet,
        open: &[Run],
        forms: &[f64],
        neediest: Range<usize>,
    ) -> Option<usize> {
        for (form, bounds) in self.bounds.iter_mut().enumerate() {
            let (here, ceiling) = (forms[form] + row.task.noise[form], &self.ceilings[form]);
            self.knapsacks[form].others(open, cells, &self.steps, |cell, others| {
                bounds[cell] = here + ceiling[cell] + others;
            });
        }
        let mut pick = (f64::NEG_INFINITY, None);
        for lever in open {
            cells.retain(lever, |cell| {
                let hopeful = row.task.goal.holds(|form| self.bounds[form][cell]);
                for form in neediest.clone().filter(|_| hopeful) {
                    let ceiling = self.ceilings[form][cell];
                    let promise = self.bounds[form][cell] - forms[form] + ceiling;
                    if ceiling > 0.0 && promise > pick.0 {
                        pick = (promise, Some(cell));
                    }
                }
                hopeful
            });
        }
        pick.1
    }

    /// Of the conditions that a cell passes and the cheapest point fails, the one charged most.
    fn most_charged(&self, row: &Row, cell: usize) -> Option<u32> {
        let mut most = (0.0, None);
        for need in &self.needs {
            let mut runs = row.task.model.runs_of(need.condition).iter();
            if need.charge > most.0 && runs.any(|run| run.contains(&(cell as u32))) {
                most = (need.charge, Some(need.condition));
            }
        }
        most.1
    }
}

fn cheapest_point(row: &Row, cells: &CellSet) -> Option<Point> {
    let cheapest = |lever| match row.stay(lever) {
        stay if cells.has(stay) => Some(stay),
        _ => row.cheapest_move(lever, &[row.task.model.cells(lever)], cells),
    };
    (0..row.task.model.levers()).map(cheapest).collect()
}

/// [`PASSED`], or what it costs beyond the box's cheapest `point` to pass a condition.
#[inline]
fn extra_cost(row: &Row, condition: u32, point: &[usize], cells: &CellSet) -> f64 {
    if row.passes(condition, point) {
        return PASSED;
    }
    let model = row.task.model;
    let lever = model.conditions[condition as usize].lever as usize;
    let cell = row.cheapest_move(lever, model.runs_of(condition), cells);
    cell.map_or(f64::INFINITY, |cell| row.cost[cell] - row.cost[point[lever]])
}

/// The cells of a box that pass a need. Staying is never one, as it would be the cheapest point's.
#[inline]
fn each_cell(row: &Row, condition: u32, cells: &CellSet, mut visit: impl FnMut(usize)) {
    for run in row.task.model.runs_of(condition) {
        cells.each(run, &mut visit);
    }
}
