//! Hashed labels, and tables whose keys chain the hashes of several columns.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{ArrowError, DataType};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use pyo3_arrow::PyChunkedArray;
use whyframe_trees::hashed::{self, Table, Term};

use crate::columns::ArrowColumns;
use crate::{refusal, runner};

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
    fn term(&self) -> (usize, Term) {
        let term = match (self.above, self.equals) {
            (Some(border), _) => Term::Above { border, missing_high: self.missing_high },
            (_, Some(hash)) => Term::Equals(hash),
            _ => Term::Hash,
        };
        (self.column, term)
    }
}

/// `whyframe.models.catboost.encoding.Lookup`
#[derive(FromPyObject)]
pub struct Lookup<'py> {
    parts: Vec<Part>,
    keys: PyReadonlyArray1<'py, u64>,
    bins: PyReadonlyArray2<'py, u8>,
}

impl Lookup<'_> {
    pub fn table(&self) -> PyResult<Table> {
        let bins = self.bins.as_array().rows().into_iter().map(|line| line.to_vec()).collect();
        Table::new(self.parts.iter().map(Part::term).collect(), self.keys.as_slice()?, bins)
            .map_err(refusal)
    }
}

#[pyclass(frozen, module = "whyframe._native")]
struct HashTables(Vec<Table>);

#[pymethods]
impl HashTables {
    #[new]
    fn new(lookups: Vec<Lookup>) -> PyResult<Self> {
        lookups.iter().map(Lookup::table).collect::<PyResult<_>>().map(Self)
    }

    /// Fills a line of `out` for each result of each table.
    fn fill(
        &self,
        py: Python,
        columns: ArrowColumns,
        mut out: PyReadwriteArray2<u8>,
    ) -> PyResult<()> {
        let out = out.as_slice_mut()?;
        runner::run(py, out.len(), None, |watch| hashed::fill(&self.0, &columns, out, watch))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<HashTables>()?;
    module.add_function(wrap_pyfunction!(city_hashes, module)?)
}
