//! The most that gains which add up over levers can reach, within one budget.

use super::cells::{CellSet, Run};

/// The budget is cut into this many steps. Costs are rounded down, so a bound is never too low.
const STEPS: usize = 64;
/// The best gain within each number of steps.
type Curve = [f64; STEPS];

#[derive(Default)]
pub(super) struct Knapsack {
    curves: Vec<Curve>,
    /// For each lever, the curve of all the levers from it on.
    after: Vec<Curve>,
}

/// The step of a cost that is below the budget.
pub(super) fn step(cost: f64, budget: f64) -> u8 {
    (cost / budget * STEPS as f64).min((STEPS - 1) as f64) as u8
}

impl Knapsack {
    /// The best total of one cell for each lever. No gain is negative.
    pub fn fill(&mut self, levers: &[Run], cells: &CellSet, steps: &[u8], gains: &[f64]) -> f64 {
        self.curves.clear();
        self.curves.resize(levers.len(), [0.0; STEPS]);
        self.after.resize(levers.len() + 1, [0.0; STEPS]);
        self.after[levers.len()] = [0.0; STEPS];
        for (at, lever) in levers.iter().enumerate().rev() {
            let curve = &mut self.curves[at];
            cells.each(lever, |cell| {
                let best = &mut curve[usize::from(steps[cell])];
                *best = best.max(gains[cell]);
            });
            self.after[at] = combine(&self.after[at + 1], curve);
        }
        self.after[0][STEPS - 1]
    }

    /// After `fill`: tells `note` of each cell, and the best that the other levers add to it.
    pub fn others(
        &self,
        levers: &[Run],
        cells: &CellSet,
        steps: &[u8],
        mut note: impl FnMut(usize, f64),
    ) {
        let mut before = [0.0; STEPS];
        for (at, lever) in levers.iter().enumerate() {
            let rest = combine(&before, &self.after[at + 1]);
            cells.each(lever, |cell| note(cell, rest[STEPS - 1 - usize::from(steps[cell])]));
            before = combine(&before, &self.curves[at]);
        }
    }
}

/// The best gain within each budget, from a curve that never falls and any other.
fn combine(rising: &Curve, other: &Curve) -> Curve {
    let (mut out, mut top) = (*rising, 0.0);
    for (shift, &gain) in other.iter().enumerate() {
        if gain > top {
            top = gain;
            for (best, &rest) in out[shift..].iter_mut().zip(rising) {
                *best = if rest + gain > *best { rest + gain } else { *best };
            }
        }
    }
    out
}
