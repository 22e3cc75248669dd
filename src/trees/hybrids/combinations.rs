//! Tests on statistics that combine several players, as CatBoost makes them.
//!
//! A statistic of `k` players has `2^k` variants for each background row: one for each set of
//! players that come from the explained row. A table's key is a sum of a part for each player.

use fearless_simd::{prelude::*, u8x32, u8x64, u64x4};

use super::SEATS;
use super::bits::Line;
use crate::hashed::Table;
use crate::{Columns, Ensemble, Error, Test};

/// Each one more doubles the work.
const MOST_PLAYERS: usize = 8;

/// A table, whose results are the encoded columns from `first_column` on.
pub struct Statistics {
    pub first_column: usize,
    pub table: Table,
}

pub(super) struct Combination {
    table: Table,
    pub players: Vec<usize>,
    /// For each term of the table, its player's place in `players`.
    places: Vec<usize>,
    /// The numbers of the tests on its statistics.
    pub tests: Vec<usize>,
    /// For eight tests at a time and each place in the table, the tests that send it right.
    outcomes: Vec<Vec<u8>>,
}

/// Every column counts through the values of a byte.
struct Bytes(usize);

impl Columns for Bytes {
    fn count(&self) -> usize {
        self.0
    }

    fn rows(&self) -> usize {
        256
    }

    fn read(&self, _: usize, start: usize, out: &mut [f64]) {
        (start..).zip(out).for_each(|(byte, out)| *out = byte as f64);
    }
}

impl Combination {
    /// Those of `statistics` that are tested. `owners` has the player of each plain column.
    pub fn all(
        statistics: Vec<Statistics>,
        ensemble: &Ensemble,
        tests: &[(Test, usize)],
        owners: &[Option<u32>],
    ) -> Result<Vec<Self>, Error> {
        if statistics.is_empty() {
            return Ok(Vec::new());
        }
        let (bytes, mut all) = (ensemble.tile(&Bytes(owners.len()), 0..256), Vec::new());
        let mut on_column = vec![Vec::new(); owners.len()];
        tests.iter().enumerate().for_each(|(at, &(_, column))| on_column[column].push(at));
        for Statistics { first_column, table } in statistics {
            let owner = |column| Some((*owners.get(column)?)? as usize);
            let of_term: Option<Vec<usize>> = table.columns().map(owner).collect();
            let of_term = of_term.ok_or(Error::Request("a statistic's column has no player"))?;
            let mut players = of_term.clone();
            players.sort_unstable();
            players.dedup();
            if players.len() > MOST_PLAYERS {
                return Err(Error::Request("a statistic combines too many players"));
            }
            let (mut numbers, mut outcomes) = (Vec::new(), Vec::<Vec<u8>>::new());
            for (bins, tested) in table.bins().iter().zip(on_column.iter_mut().skip(first_column)) {
                for number in std::mem::take(tested) {
                    let (plane, bit) = (numbers.len() / 8, numbers.len() % 8);
                    outcomes.resize_with(plane + 1, || vec![0; bins.len()]);
                    let right: [u8; 256] = std::array::from_fn(|bin| {
                        u8::from(!bytes.passes(tests[number].0, bin)) << bit
                    });
                    for (outcome, &bin) in outcomes[plane].iter_mut().zip(bins) {
                        *outcome |= right[usize::from(bin)];
                    }
                    numbers.push(number);
                }
            }
            if !numbers.is_empty() {
                let places = of_term.iter().map(|p| players.partition_point(|q| q < p)).collect();
                all.push(Self { table, players, places, tests: numbers, outcomes });
            }
        }
        Ok(all)
    }

    /// The encoded columns that its key is made from.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.table.columns()
    }

    /// Adds each player's part of a row's key to `parts`, given the row's encoded columns.
    pub fn add_parts(&self, value: impl Fn(usize) -> f64, parts: &mut [u64]) {
        for (part, &place) in self.table.key_parts(value).zip(&self.places) {
            parts[place] = parts[place].wrapping_add(part);
        }
    }

    /// Appends, test by test and variant by variant, the seats that go right.
    ///
    /// `others` has the parts of the distinct rows that are seated, and `seated` that of each seat.
    #[inline(always)]
    pub fn seat<'a, S: Simd>(
        &self,
        simd: S,
        row: &[u64],
        (others, seated): (impl Iterator<Item = &'a [u64]>, &[u8; SEATS]),
        places: &mut Vec<[u32; SEATS]>,
        words: &mut Vec<u64>,
    ) {
        let (variants, mut distinct) = (1 << self.players.len(), 0);
        places.resize(places.len().max(variants), [0; SEATS]);
        let mut keys = [0_u64; 1 << MOST_PLAYERS];
        for other in others {
            keys[0] = other[..row.len()].iter().fold(0, |key, &part| key.wrapping_add(part));
            places[0][distinct] = self.table.place(keys[0]);
            for (player, (row, other)) in row.iter().zip(other).enumerate() {
                let (change, known) = (row.wrapping_sub(*other), 1 << player);
                for variant in 0..known {
                    let key = keys[variant].wrapping_add(change);
                    keys[known + variant] = key;
                    places[known + variant][distinct] =
                        if change == 0 { places[variant][distinct] } else { self.table.place(key) };
                }
            }
            distinct += 1;
        }
        let (start, seated) = (words.len(), u8x64::from_slice(simd, seated));
        words.resize(start + self.tests.len() * variants, 0);
        let mut bytes = [0; SEATS];
        for (outcomes, words) in self.outcomes.iter().zip(words[start..].chunks_mut(8 * variants)) {
            for (variant, places) in places[..variants].iter().enumerate() {
                for (byte, &place) in bytes.iter_mut().zip(&places[..distinct]) {
                    *byte = outcomes[place as usize];
                }
                let (low, high) = u8x64::from_slice(simd, &bytes).swizzle_dyn(seated).split();
                for (test, words) in words.chunks_exact_mut(variants).enumerate() {
                    let bit = u8x32::splat(simd, 1 << test);
                    words[variant] = (low & bit).simd_eq(bit).to_bitmask()
                        | (high & bit).simd_eq(bit).to_bitmask() << 32;
                }
            }
        }
    }

    /// Fills a line for each test from the players' lines and the words of [`Self::seat`].
    #[inline(always)]
    pub fn fill<S: Simd>(
        &self,
        simd: S,
        (known, vectors): (&[Line], usize),
        words: &[u64],
        variants: &mut Vec<Line>,
        out: &mut [Line],
    ) {
        let count = 1 << self.players.len();
        variants.resize(variants.len().max(count), Line::default());
        variants[0].0.fill(u64::MAX);
        for (place, &player) in self.players.iter().enumerate() {
            let (without, with) = variants.split_at_mut(1 << place);
            for (without, with) in without.iter_mut().zip(with) {
                for vector in 0..vectors {
                    let (either, known) =
                        (without.get(simd, vector), known[player].get(simd, vector));
                    with.set(vector, either & known);
                    without.set(vector, either & !known);
                }
            }
        }
        for (words, out) in words.chunks_exact(count).zip(out) {
            for pair in 0..vectors.div_ceil(2) {
                let mut right = [u64x4::splat(simd, 0); 2];
                for (variant, &word) in variants.iter().zip(words) {
                    right[0] |= variant.get(simd, 2 * pair) & word;
                    right[1] |= variant.get(simd, 2 * pair + 1) & word;
                }
                out.set(2 * pair, right[0]);
                out.set(2 * pair + 1, right[1]);
            }
        }
    }
}
