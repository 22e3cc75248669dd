//! A player's *cells*: the classes of rows that none of its splits tells apart.
//!
//! Cells are in the order of their bytes, so a range of a number is one run of them.

use std::ops::Range;

use fearless_simd::dispatch;

use crate::{Binned, Ensemble, Test, Tile};

/// Up to this many cells are split further through a table, and more by sorting.
const TABULATED: usize = 1 << 12;

pub(super) type Runs = Vec<Range<usize>>;

pub(super) struct Cells {
    /// The cell of each row.
    pub of_row: Vec<u32>,
    /// The planes that the player's splits read, in order.
    planes: Vec<u32>,
    /// Their bytes, with a row for each cell.
    tile: Tile,
}

impl Cells {
    pub fn new(table: &Binned, planes: Vec<u32>) -> Self {
        let (mut of_row, mut count) = (vec![0; table.rows()], 1);
        let bytes = Vec::from_iter(planes.iter().map(|&plane| table.plane(plane as usize)));
        for bytes in &bytes {
            count = refine(&mut of_row, count, bytes);
        }
        let mut examples = vec![0; count];
        of_row.iter().enumerate().for_each(|(row, &cell)| examples[cell as usize] = row);
        let mut tile = Tile::new(0..count, planes.len());
        for (plane, bytes) in bytes.iter().enumerate() {
            tile.plane_mut(plane).iter_mut().zip(&examples).for_each(|(b, &row)| *b = bytes[row]);
        }
        Self { of_row, planes, tile }
    }

    pub fn count(&self) -> usize {
        self.tile.rows()
    }

    /// The cells that pass all of some tests.
    pub fn runs(&self, ensemble: &Ensemble, tests: &[Test]) -> Runs {
        let (mut runs, mut start) = (Vec::new(), None);
        for first in (0..self.count()).step_by(64) {
            let mut passing = u64::MAX >> (64 - (self.count() - first).min(64));
            for &test in tests {
                let plane = self.planes.partition_point(|&plane| plane < test.plane) as u32;
                let test = Test { plane, ..test };
                passing &= dispatch!(ensemble.level, simd => self.tile.passing(simd, test, first));
            }
            let mut edges = passing ^ (passing << 1 | u64::from(start.is_some()));
            while edges != 0 {
                let edge = first + edges.trailing_zeros() as usize;
                match start.take() {
                    Some(start) => runs.push(start..edge),
                    None => start = Some(edge),
                }
                edges &= edges - 1;
            }
        }
        runs.extend(start.map(|start| start..self.count()));
        runs
    }
}

/// Splits `count` cells by each row's byte, and says how many there are then.
fn refine(of_row: &mut [u32], count: usize, bytes: &[u8]) -> usize {
    let key = |cell: u32, byte: u8| (cell as usize) << 8 | usize::from(byte);
    let keys = of_row.iter().zip(bytes).map(|(&cell, &byte)| key(cell, byte));
    if count > TABULATED {
        let mut distinct = Vec::from_iter(keys);
        distinct.sort_unstable();
        distinct.dedup();
        for (cell, &byte) in of_row.iter_mut().zip(bytes) {
            *cell = distinct.partition_point(|&known| known < key(*cell, byte)) as u32;
        }
        return distinct.len();
    }
    let (mut ranks, mut found) = (vec![0_u32; count << 8], 0);
    keys.for_each(|key| ranks[key] = 1);
    ranks.iter_mut().for_each(|rank| found += std::mem::replace(rank, found));
    of_row.iter_mut().zip(bytes).for_each(|(cell, &byte)| *cell = ranks[key(*cell, byte)]);
    found as usize
}
