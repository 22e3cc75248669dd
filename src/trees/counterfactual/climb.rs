//! Quick plans by climbing. They prove nothing, but give the bounds a cost to beat.

use super::row::{Point, Row};

/// Costs that differ by less than this share are equal.
const SAME_COST: f64 = 1e-11;
const FIRST_STEPS: usize = 30;
const REPAIR_STEPS: usize = 3;

/// The cheapest plan so far, among those that change none of the `barred` sets of levers in full.
pub(super) struct Best<'a> {
    pub row: &'a Row<'a>,
    pub barred: &'a [Vec<usize>],
    pub point: Option<Point>,
    /// A better plan costs less than this.
    pub limit: f64,
}

impl<'a> Best<'a> {
    pub fn new(row: &'a Row<'a>, barred: &'a [Vec<usize>]) -> Self {
        let mut dearest = 0.0;
        for lever in 0..row.task.model.levers() {
            let mut most = 0.0f64;
            row.permitted
                .each(&row.task.model.cells(lever), |cell| most = most.max(row.cost[cell]));
            dearest += most;
        }
        Self { row, barred, point: None, limit: 1.01 * dearest }
    }

    pub fn accept(&mut self, point: Point) {
        self.limit = self.row.price(&point).0 * (1.0 - SAME_COST);
        self.point = Some(point);
    }

    /// Whether a point that already makes `changes` may move `lever` too.
    pub fn may_move(&self, point: &[usize], changes: usize, lever: usize) -> bool {
        let moved = |&other: &usize| point[other] != self.row.stay(other);
        let completes = |set: &Vec<usize>| set.iter().all(|other| *other == lever || moved(other));
        moved(&lever)
            || changes < self.row.task.limits.changes && !self.barred.iter().any(completes)
    }

    pub fn start(&mut self) {
        self.climb(self.row.origin(), FIRST_STEPS);
        self.polish();
    }

    /// Undoes one change at a time and climbs again, until that saves nothing.
    pub fn polish(&mut self) {
        let mut before = f64::INFINITY;
        while self.limit < before {
            before = self.limit;
            for lever in 0..self.row.task.model.levers() {
                let stay = self.row.stay(lever);
                if let Some(mut point) = self.point.clone().filter(|point| point[lever] != stay) {
                    point[lever] = stay;
                    self.climb(point, REPAIR_STEPS);
                }
            }
        }
    }

    /// Takes the move that gains most for its cost, and notes every move that would finish.
    fn climb(&mut self, mut point: Point, steps: usize) {
        let (row, mut table) = (self.row, Vec::new());
        let (task, width) = (row.task, row.start.len());
        for _ in 0..steps {
            row.neighbours(&point, &mut table);
            let distance = |cell: usize| task.goal.distance(|form| table[cell * width + form]);
            let ((spent, changes), now) = (row.price(&point), distance(point[0]));
            let mut step = (0.0, None);
            for lever in 0..point.len() {
                if !self.may_move(&point, changes, lever) {
                    continue;
                }
                row.permitted.each(&task.model.cells(lever), |cell| {
                    let extra = row.cost[cell] - row.cost[point[lever]];
                    if spent + extra >= self.limit {
                        return;
                    }
                    let left = distance(cell);
                    let rate = (now - left) / extra.max(SAME_COST * self.limit);
                    if left == 0.0 {
                        let mut finished = point.clone();
                        finished[lever] = cell;
                        self.accept(finished);
                    } else if left < now * (1.0 - 1e-9) && rate > step.0 {
                        step = (rate, Some((lever, cell)));
                    }
                });
            }
            let Some((lever, cell)) = step.1 else { return };
            point[lever] = cell;
        }
    }
}
