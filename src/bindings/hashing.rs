//! Hashed labels, and tables whose keys chain the hashes of several columns.

use std::collections::HashMap;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{ArrowError, DataType};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use pyo3_arrow::PyChunkedArray;
use rayon::prelude::*;
use whyframe_trees::{Columns, Error, cut, parts, report};

use crate::columns::ArrowColumns;
use crate::{refusal, runner};

/// The multiplier that chains a key's terms.
const CHAIN: u64 = 0x4906_ba49_4954_cb65;
const BLOCK_ROWS: usize = 2048;

/// The low half of CityHash64 1.0 of each label. A null counts as empty.
#[pyfunction]
fn city_hashes(py: Python<'_>, column: PyChunkedArray) -> PyResult<Bound<'_, PyArray1<u32>>> {
    let (chunks, _) = column.into_inner();
    let mut hashes = Vec::new();
    py.detach(|| chunks.iter().try_for_each(|chunk| extend(chunk, &mut hashes)))
        .map_err(refusal)?;
    Ok(PyArray1::from_vec(py, hashes))
}

fn extend(chunk: &ArrayRef, hashes: &mut Vec<u32>) -> Result<(), ArrowError> {
    let labels = arrow_cast::cast(chunk, &DataType::Utf8View)?;
    let hash = |label: Option<&str>| naive_cityhash::cityhash64(label.unwrap_or("").as_bytes());
    hashes.extend(labels.as_string_view().iter().map(|label| hash(label) as u32));
    Ok(())
}

/// `whyframe.models.catboost.encoding.Part`
#[derive(FromPyObject)]
struct Part {
    column: usize,
    above: Option<f32>,
    missing_high: bool,
    equals: Option<u32>,
}

impl Part {
    /// Chains this part of each row onto its key.
    fn chain(&self, block: &Block, keys: &mut [u64]) {
        fn chain(keys: &mut [u64], terms: impl Iterator<Item = u64>) {
            for (key, term) in keys.iter_mut().zip(terms) {
                *key = CHAIN.wrapping_mul(key.wrapping_add(term));
            }
        }
        let outcome = |passes: bool| if passes { CHAIN } else { 0 };
        let (numbers, hashes) = &block[self.column];
        match (self.above, self.equals) {
            (Some(border), _) => {
                let above = |number: &f32| *number > border || self.missing_high & number.is_nan();
                chain(keys, numbers.iter().map(|number| outcome(above(number))));
            }
            (_, Some(hash)) => chain(keys, hashes.iter().map(|&own| outcome(own == hash))),
            // A hash is widened with its sign.
            _ => chain(keys, hashes.iter().map(|&own| CHAIN.wrapping_mul(own as i32 as u64))),
        }
    }
}

/// Some rows of each column, read both as numbers and as hashes.
type Block = [(Vec<f32>, Vec<u32>)];

/// `whyframe.models.catboost.encoding.Lookup`
#[derive(FromPyObject)]
struct Lookup<'py> {
    parts: Vec<Part>,
    keys: PyReadonlyArray1<'py, u64>,
    bins: PyReadonlyArray2<'py, u8>,
}

struct Table {
    parts: Vec<Part>,
    places: HashMap<u64, u32, foldhash::fast::RandomState>,
    /// The place of any other key.
    unseen: u32,
    /// For each result, its byte at each place.
    bins: Vec<Vec<u8>>,
}

#[pyclass(frozen, module = "whyframe._native")]
struct HashTables(Vec<Table>);

#[pymethods]
impl HashTables {
    #[new]
    fn new(lookups: Vec<Lookup>) -> PyResult<Self> {
        let table = |Lookup { parts, keys, bins }| {
            let (keys, bins) = (keys.as_slice()?, bins.as_array());
            let unseen = u32::try_from(keys.len()).map_err(refusal)?;
            if bins.ncols() != keys.len() + 1 {
                return Err(refusal("a table needs a bin for each key, and one for any other"));
            }
            let bins = bins.rows().into_iter().map(|own| own.to_vec()).collect();
            Ok(Table { parts, places: keys.iter().copied().zip(0..).collect(), unseen, bins })
        };
        lookups.into_iter().map(table).collect::<PyResult<_>>().map(Self)
    }

    /// Fills a line of `out` for each result of each table.
    fn fill(
        &self,
        py: Python,
        columns: ArrowColumns,
        mut out: PyReadwriteArray2<u8>,
    ) -> PyResult<()> {
        let (out, rows) = (out.as_slice_mut()?, columns.rows());
        let results: usize = self.0.iter().map(|table| table.bins.len()).sum();
        let mut read = self.0.iter().flat_map(|table| &table.parts);
        if out.len() != results * rows || read.any(|part| part.column >= columns.count()) {
            return Err(refusal("the columns do not match the tables"));
        }
        runner::run(py, out.len(), None, |watch| {
            let blocks = cut(0..rows, BLOCK_ROWS);
            parts(out, rows, &blocks).into_par_iter().zip(blocks).try_for_each(|(out, rows)| {
                let mut values = vec![0.0; rows.len()];
                let read = |column| {
                    columns.read(column, rows.start, &mut values);
                    values.iter().map(|&value| (value as f32, value as u32)).unzip()
                };
                let block: Vec<_> = (0..columns.count()).map(read).collect();
                self.fill_block(&block, rows.len(), out);
                report(watch, 0.0)
            }) as Result<(), Error>
        })
    }
}

impl HashTables {
    fn fill_block(&self, block: &Block, rows: usize, out: Vec<&mut [u8]>) {
        let (mut keys, mut out) = (vec![0; rows], out.into_iter());
        for table in &self.0 {
            keys.fill(0);
            table.parts.iter().for_each(|part| part.chain(block, &mut keys));
            for key in &mut keys {
                *key = (*table.places.get(key).unwrap_or(&table.unseen)).into();
            }
            for (bins, out) in table.bins.iter().zip(&mut out) {
                out.iter_mut().zip(&keys).for_each(|(out, &place)| *out = bins[place as usize]);
            }
        }
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<HashTables>()?;
    module.add_function(wrap_pyfunction!(city_hashes, module)?)
}
