//! Writes the hybrid rows of a plan, column by column.
//!
//! An enumeration of `n` players has the coalitions `1..2^n - 1`, read as bit masks. A pair has
//! the proper prefixes of its order, shortest first, and then their complements. The player of
//! rank `r` is therefore present in one run of a pair's rows: the `n - 1` from row `r`.

use std::ops::Range;

use rayon::prelude::*;

use super::allocation::{Role, pair_cost};
use super::{Plan, ShapeError, check};

/// Columns that one thread writes side by side.
const COLUMNS_A_TASK: usize = 8;
const ABSENT: usize = usize::MAX;

/// Consecutive hybrids of one enumeration or pair.
struct Run<'a> {
    row: usize,
    background: usize,
    order: &'a [u32],
    enumerated: bool,
    /// Their places within the enumeration or pair.
    places: Range<usize>,
}

impl Plan {
    /// Fills `out` with the hybrids in `range`, for each column in turn.
    ///
    /// `source` has, for each column, the cells of the rows and then those of the background.
    pub fn fill<T: Copy + Send + Sync>(
        &self,
        range: Range<usize>,
        source: &[T],
        owners: &[u32],
        out: &mut [T],
    ) -> Result<(), ShapeError> {
        let (cells, count) = (self.rows() + self.background_rows, range.len());
        check(range.end <= self.hybrids() && out.len() == owners.len() * count, "hybrid rows")?;
        check(source.len() == owners.len() * cells, "columns")?;
        check(owners.iter().all(|&owner| (owner as usize) < self.players), "players")?;
        let tasks = out.par_chunks_mut(COLUMNS_A_TASK * count.max(1));
        let columns =
            source.par_chunks(COLUMNS_A_TASK * cells).zip(owners.par_chunks(COLUMNS_A_TASK));
        tasks.zip(columns).for_each(|(out, (source, owners))| {
            let (mut ranks, mut done) = (vec![ABSENT; self.players], 0);
            self.runs(range.clone(), |run| {
                run.order.iter().enumerate().for_each(|(rank, &own)| ranks[own as usize] = rank);
                for (column, &owner) in owners.iter().enumerate() {
                    let source = &source[column * cells..];
                    let (own, other) = (source[run.row], source[self.rows() + run.background]);
                    let out = &mut out[column * count + done..][..run.places.len()];
                    run.write(ranks[owner as usize], own, other, out);
                }
                owners.iter().for_each(|&owner| ranks[owner as usize] = ABSENT);
                done += run.places.len();
            });
        });
        Ok(())
    }

    fn runs<'a>(&'a self, range: Range<usize>, mut visit: impl FnMut(Run<'a>)) {
        let mut at = range.start;
        let first_row = self.starts.partition_point(|&start| start <= at) - 1;
        for (row, plan) in self.rows.iter().enumerate().skip(first_row) {
            let offset = self.starts[row];
            let passed = plan.jobs.partition_point(|job| offset + job.start <= at);
            for job in &plan.jobs[passed.saturating_sub(1)..] {
                let (start, cost) = (offset + job.start, job.share.cost());
                let enumerated = job.share.role == Role::Enumerated;
                let length = if enumerated { cost } else { pair_cost(job.share.duel.players) };
                while at < range.end.min(start + cost) {
                    let (pair, first) = ((at - start) / length, (at - start) % length);
                    let places = first..length.min(first + range.end - at);
                    at += places.len();
                    let (background, order) = (job.share.duel.background, plan.order(job, pair));
                    visit(Run { row, background, order, enumerated, places });
                }
                if at == range.end {
                    return;
                }
            }
        }
    }
}

impl Run<'_> {
    #[inline(always)]
    fn write<T: Copy>(&self, rank: usize, own: T, other: T, out: &mut [T]) {
        let first = self.places.start;
        if rank == ABSENT {
            out.fill(other);
        } else if self.enumerated {
            // One period cell by cell or in runs, then copies of it.
            let period = out.len().min(2 << rank);
            let mut at = 0;
            while at < period {
                let mask = first + at + 1;
                let end = period.min(at + (1 << rank) - mask % (1 << rank));
                out[at..end].fill(if mask >> rank & 1 == 1 { own } else { other });
                at = end;
            }
            while at < out.len() {
                let length = at.min(out.len() - at);
                out.copy_within(..length, at);
                at += length;
            }
        } else {
            let place = |hybrid: usize| hybrid.clamp(first, self.places.end) - first;
            out.fill(other);
            out[place(rank)..place(rank + self.order.len() - 1)].fill(own);
        }
    }
}
