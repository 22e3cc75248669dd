//! Look-up tables for many fragments, and the loop that adds them up for a tile of rows.
//!
//! Slots are packed into *lines* of 32 bytes, the busiest slots together. A fragment has a table
//! for each line that it pays, so a row costs one vector addition for each fragment and line.

use fearless_simd::{Level, dispatch, prelude::*};
use foldhash::HashMap;
use rayon::prelude::*;

use super::fragment::{Fragment, MOST_BITS};
use super::weights::ShapleyWeights;
use crate::simd::Real;
use crate::{Error, Test, Tile, Watch, report};

/// Fragments whose indices are in cache together.
const STAGE: usize = 32;
/// Indices are stored in units of 8 bytes, which an x86 address can scale at no cost.
const INDEX_SHIFT: usize = 2;
const _: () = assert!(MOST_BITS + INDEX_SHIFT <= 16);

struct Table<T: Real> {
    line: usize,
    /// The fragment, within its stage.
    fragment: usize,
    /// One for every index that the fragment's tests can give.
    entries: Box<[T::Line]>,
}

struct Stage<T: Real> {
    tests: Vec<Vec<(Test, u16)>>,
    /// Sorted by line.
    tables: Vec<Table<T>>,
}

pub(crate) struct Lookup<T: Real> {
    stages: Vec<Stage<T>>,
    /// The slots, line by line.
    slots: Vec<usize>,
}

impl<T: Real> Lookup<T> {
    pub fn new(fragments: &[Fragment], watch: Watch) -> Result<Self, Error> {
        let mut uses = HashMap::<usize, usize>::default();
        for &slot in fragments.iter().flat_map(|fragment| &fragment.slots) {
            *uses.entry(slot).or_default() += 1;
        }
        let mut slots: Vec<usize> = uses.keys().copied().collect();
        slots.sort_unstable_by_key(|slot| (std::cmp::Reverse(uses[slot]), *slot));
        let places: HashMap<usize, usize> = slots.iter().copied().zip(0..).collect();
        let shapley = ShapleyWeights::new(MOST_BITS);

        let stage = |fragments: &[Fragment]| {
            let pack = |(at, fragment): (usize, &Fragment)| {
                report(watch, 0.0).map(|()| Self::pack(at, fragment, &places, &shapley))
            };
            let tables: Vec<_> =
                fragments.par_iter().enumerate().map(pack).collect::<Result<_, _>>()?;
            let mut tables: Vec<_> = tables.into_iter().flatten().collect();
            tables.sort_by_key(|table| table.line);
            let shift = |&(test, bit): &(Test, u16)| (test, bit << INDEX_SHIFT);
            let tests = fragments.iter().map(|f| f.tests.iter().map(shift).collect()).collect();
            Ok(Stage { tests, tables })
        };
        Ok(Self {
            stages: fragments.par_chunks(STAGE).map(stage).collect::<Result<_, _>>()?,
            slots,
        })
    }

    fn pack(
        at: usize,
        fragment: &Fragment,
        places: &HashMap<usize, usize>,
        shapley: &ShapleyWeights,
    ) -> Vec<Table<T>> {
        let (payments, size) = (fragment.tabulate(shapley), 1 << fragment.bits);
        let mut tables: Vec<Table<T>> = Vec::new();
        for (slot, payments) in fragment.slots.iter().zip(payments.chunks_exact(size)) {
            let (line, lane) = (places[slot] / T::LINE, places[slot] % T::LINE);
            let table = tables.iter().position(|table| table.line == line).unwrap_or_else(|| {
                tables.push(Table {
                    line,
                    fragment: at,
                    entries: vec![T::Line::default(); size].into(),
                });
                tables.len() - 1
            });
            for (entry, &payment) in tables[table].entries.iter_mut().zip(payments) {
                entry.as_mut()[lane] = T::of(payment);
            }
        }
        tables
    }

    pub fn bytes(&self) -> usize {
        let tables = self.stages.iter().flat_map(|stage| &stage.tables);
        tables.map(|table| size_of_val(&*table.entries)).sum()
    }

    /// Adds to a slice for each slot.
    pub fn add(&self, level: Level, tile: &Tile, scratch: &mut Scratch<T>, out: &mut [&mut [T]]) {
        dispatch!(level, simd => self.run(simd, tile, scratch, out));
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tile: &Tile, scratch: &mut Scratch<T>, out: &mut [&mut [T]]) {
        let Scratch { indices, sums } = scratch;
        // The extra elements keep the buffers from competing for the same cache sets.
        let (rows, stride) = (tile.rows(), tile.padded_rows() + 32);
        indices.resize(STAGE * stride, 0);
        sums.clear();
        sums.resize(self.slots.len().div_ceil(T::LINE) * rows, T::Line::default());
        for stage in &self.stages {
            for (tests, index) in stage.tests.iter().zip(indices.chunks_exact_mut(stride)) {
                tile.index(simd, tests, index);
            }
            for mut tables in stage.tables.chunk_by(|a, b| a.line == b.line) {
                let sums = &mut sums[tables[0].line * rows..][..rows];
                while !tables.is_empty() {
                    tables = match tables.len() {
                        1 => gather::<T, S, 1>(simd, tables, indices, stride, sums),
                        2 => gather::<T, S, 2>(simd, tables, indices, stride, sums),
                        3 => gather::<T, S, 3>(simd, tables, indices, stride, sums),
                        4 | 7 | 8 => gather::<T, S, 4>(simd, tables, indices, stride, sums),
                        5 => gather::<T, S, 5>(simd, tables, indices, stride, sums),
                        _ => gather::<T, S, 6>(simd, tables, indices, stride, sums),
                    };
                }
            }
        }
        for (slots, sums) in self.slots.chunks(T::LINE).zip(sums.chunks_exact(rows)) {
            for (lane, &slot) in slots.iter().enumerate().take(T::LINE) {
                out[slot].iter_mut().zip(sums).for_each(|(out, sum)| *out += sum.as_ref()[lane]);
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Scratch<T: Real> {
    indices: Vec<u16>,
    sums: Vec<T::Line>,
}

/// Adds each row's entries in the first `N` tables to its sum, and returns the other tables.
#[inline(always)]
fn gather<'a, T: Real, S: Simd, const N: usize>(
    simd: S,
    tables: &'a [Table<T>],
    indices: &[u16],
    stride: usize,
    sums: &mut [T::Line],
) -> &'a [Table<T>] {
    let rows = sums.len();
    let offsets: [&[u16]; N] =
        std::array::from_fn(|at| &indices[tables[at].fragment * stride..][..rows]);
    let entries: [*const T::Line; N] = std::array::from_fn(|at| tables[at].entries.as_ptr());
    for (row, sum) in sums.iter_mut().enumerate() {
        let mut total = T::LineLanes::<S>::from_slice(simd, sum.as_ref());
        for at in 0..N {
            debug_assert!({
                let bytes = 8 * usize::from(offsets[at][row]);
                bytes % size_of::<T::Line>() == 0 && bytes < size_of_val(&tables[at].entries[..])
            });
            // SAFETY: `offsets[at]` was cut to `rows`. Its numbers come from `Tile::index` on this
            // fragment's tests, so each is a union of bits below `fragment.bits`, shifted by
            // `INDEX_SHIFT`; times 8 bytes, that is the offset of one of the table's 32-byte entries.
            let entry =
                unsafe { &*entries[at].byte_add(8 * usize::from(*offsets[at].get_unchecked(row))) };
            total += T::LineLanes::<S>::from_slice(simd, entry.as_ref());
        }
        total.store_slice(sum.as_mut());
    }
    &tables[N..]
}
