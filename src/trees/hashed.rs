//! Tables whose keys chain the hashes of several columns, and the outcomes of tests on them.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::error::check_shape;
use crate::{Columns, Error, Watch, cut, parts, report};

/// The multiplier that chains a key's terms.
const CHAIN: u64 = 0x4906_ba49_4954_cb65;
const BLOCK_ROWS: usize = 2048;

/// What a key takes from one column.
#[derive(Clone, Copy)]
pub enum Term {
    /// The column's hash itself.
    Hash,
    /// Whether its hash is this one.
    Equals(u32),
    /// Whether its number is above `border`.
    Above { border: f32, missing_high: bool },
}

/// Some rows of each column, read both as numbers and as hashes.
type Block = [(Vec<f32>, Vec<u32>)];

impl Term {
    /// Chains this term of each row onto its key.
    fn chain(self, numbers: &[f32], hashes: &[u32], keys: &mut [u64]) {
        fn chain(keys: &mut [u64], terms: impl Iterator<Item = u64>) {
            for (key, term) in keys.iter_mut().zip(terms) {
                *key = CHAIN.wrapping_mul(key.wrapping_add(term));
            }
        }
        let outcome = |passes: bool| if passes { CHAIN } else { 0 };
        match self {
            Self::Above { border, missing_high } => {
                let above = |number: &f32| *number > border || missing_high & number.is_nan();
                chain(keys, numbers.iter().map(|number| outcome(above(number))));
            }
            Self::Equals(wanted) => chain(keys, hashes.iter().map(|&hash| outcome(hash == wanted))),
            // A hash is widened with its sign.
            Self::Hash => {
                chain(keys, hashes.iter().map(|&hash| CHAIN.wrapping_mul(hash as i32 as u64)));
            }
        }
    }
}

pub struct Table {
    /// Each with the column that it reads.
    terms: Vec<(usize, Term)>,
    places: HashMap<u64, u32, foldhash::fast::RandomState>,
    /// The place of any other key.
    unseen: u32,
    /// For each result, its byte at each place.
    bins: Vec<Vec<u8>>,
}

impl Table {
    /// Each line of `bins` has a byte for each key, and a last one for any other key.
    pub fn new(terms: Vec<(usize, Term)>, keys: &[u64], bins: Vec<Vec<u8>>) -> Result<Self, Error> {
        let unseen =
            u32::try_from(keys.len()).map_err(|_| Error::Model("a table has too many keys"))?;
        if bins.iter().any(|line| line.len() != keys.len() + 1) {
            return Err(Error::Request("a table needs a bin for each key, and one for any other"));
        }
        Ok(Self { terms, places: keys.iter().copied().zip(0..).collect(), unseen, bins })
    }

    /// The column of each term.
    pub(crate) fn columns(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().map(|&(column, _)| column)
    }

    pub(crate) fn bins(&self) -> &[Vec<u8>] {
        &self.bins
    }

    /// What each term adds to a row's key, which is their wrapping sum.
    pub(crate) fn key_parts(&self, value: impl Fn(usize) -> f64) -> impl Iterator<Item = u64> {
        self.terms.iter().enumerate().map(move |(at, &(column, term))| {
            let (value, mut key) = (value(column), [0]);
            term.chain(&[value as f32], &[value as u32], &mut key);
            key[0].wrapping_mul(CHAIN.wrapping_pow((self.terms.len() - 1 - at) as u32))
        })
    }

    #[inline(always)]
    pub(crate) fn place(&self, key: u64) -> u32 {
        *self.places.get(&key).unwrap_or(&self.unseen)
    }
}

/// Fills a line of `out` for each result of each table.
pub fn fill(
    tables: &[Table],
    columns: &dyn Columns,
    out: &mut [u8],
    watch: Watch,
) -> Result<(), Error> {
    let (rows, results) = (columns.rows(), tables.iter().map(|t| t.bins.len()).sum::<usize>());
    check_shape("bins", results * rows, out.len())?;
    if tables.iter().flat_map(|table| &table.terms).any(|&(at, _)| at >= columns.count()) {
        return Err(Error::Request("the columns do not match the tables"));
    }
    let blocks = cut(0..rows, BLOCK_ROWS);
    parts(out, rows, &blocks).into_par_iter().zip(blocks).try_for_each(|(out, rows)| {
        let mut values = vec![0.0; rows.len()];
        let read = |column| {
            columns.read(column, rows.start, &mut values);
            values.iter().map(|&value| (value as f32, value as u32)).unzip()
        };
        let block: Vec<_> = (0..columns.count()).map(read).collect();
        fill_block(tables, &block, rows.len(), out);
        report(watch, 0.0)
    })
}

fn fill_block(tables: &[Table], block: &Block, rows: usize, out: Vec<&mut [u8]>) {
    let (mut keys, mut out) = (vec![0; rows], out.into_iter());
    for table in tables {
        keys.fill(0);
        for &(column, term) in &table.terms {
            let (numbers, hashes) = &block[column];
            term.chain(numbers, hashes, &mut keys);
        }
        for key in &mut keys {
            *key = table.place(*key).into();
        }
        for (bins, out) in table.bins.iter().zip(&mut out) {
            out.iter_mut().zip(&keys).for_each(|(out, &place)| *out = bins[place as usize]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows of two hashes and a number, repeated past the end of a block.
    struct Cycle(Vec<[f64; 3]>);

    impl Columns for Cycle {
        fn count(&self) -> usize {
            3
        }

        fn rows(&self) -> usize {
            BLOCK_ROWS + 7
        }

        fn read(&self, column: usize, start: usize, out: &mut [f64]) {
            for (row, out) in (start..).zip(out) {
                *out = self.0[row % self.0.len()][column];
            }
        }
    }

    /// The definition: each term `b` takes a key `a` to `CHAIN * (a + CHAIN * b)`.
    fn key(terms: [i64; 3]) -> u64 {
        let next = |a: u64, b| CHAIN.wrapping_mul(a.wrapping_add(CHAIN.wrapping_mul(b as u64)));
        terms.into_iter().fold(0, next)
    }

    #[test]
    fn each_row_gets_the_bins_of_its_key() -> Result<(), Error> {
        let rows = Cycle(vec![
            [7.0, 5.0, 0.5],
            [7.0, 6.0, f64::NAN],
            [f64::from(u32::MAX), 5.0, 0.75],
            [8.0, 5.0, 0.5],
            [7.0, 5.0, 0.75],
        ]);
        let above = Term::Above { border: 0.5, missing_high: true };
        let table = Table::new(
            vec![(0, Term::Hash), (1, Term::Equals(5)), (2, above)],
            &[key([7, 1, 0]), key([7, 0, 1]), key([-1, 1, 1])],
            vec![vec![1, 2, 3, 9], vec![4, 5, 6, 0]],
        )?;
        let mut out = vec![0; 2 * rows.rows()];
        fill(&[table], &rows, &mut out, &|_| true)?;
        for (line, expected) in out.chunks(rows.rows()).zip([[1, 2, 3, 9, 9], [4, 5, 6, 0, 0]]) {
            assert!(line.iter().eq(expected.iter().cycle().take(line.len())));
        }
        Ok(())
    }

    #[test]
    fn tables_that_do_not_fit_are_refused() -> Result<(), Error> {
        assert!(Table::new(Vec::new(), &[1], vec![vec![0]]).is_err());
        let rows = Cycle(vec![[0.0; 3]]);
        let table = Table::new(vec![(3, Term::Hash)], &[], vec![vec![0]])?;
        assert!(fill(&[table], &rows, &mut vec![0; rows.rows()], &|_| true).is_err());
        Ok(())
    }
}
