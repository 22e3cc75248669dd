//! Arrow columns of any numeric type, chunked or sliced, read in place.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, FieldRef};
use numpy::PyArray1;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3_arrow::PyChunkedArray;
use whyframe_trees::Columns;

use crate::refusal;

struct Column {
    chunks: Vec<ArrayRef>,
    /// The row after each chunk.
    ends: Vec<usize>,
}

/// From a table, or a list of columns, with `__arrow_c_stream__`.
pub struct ArrowColumns {
    columns: Vec<Column>,
    rows: usize,
}

impl<'py> FromPyObject<'_, 'py> for ArrowColumns {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut columns = Vec::new();
        for (chunks, field) in import(object)? {
            if !(field.data_type().is_numeric() || *field.data_type() == DataType::Boolean) {
                return Err(refusal(format!("column '{}' does not hold numbers", field.name())));
            }
            let ends = (chunks.iter())
                .scan(0, |end, chunk| {
                    *end += chunk.len();
                    Some(*end)
                })
                .collect();
            columns.push(Column { chunks, ends });
        }
        let length = |column: &Column| column.ends.last().copied().unwrap_or(0);
        let rows = columns.first().map_or(0, length);
        if columns.iter().any(|column| length(column) != rows) {
            return Err(refusal("the columns have different lengths"));
        }
        Ok(Self { columns, rows })
    }
}

fn import(object: Borrowed<PyAny>) -> PyResult<Vec<(Vec<ArrayRef>, FieldRef)>> {
    if !object.hasattr(intern!(object.py(), "__arrow_c_stream__"))? {
        return Ok(object
            .extract::<Vec<PyChunkedArray>>()?
            .into_iter()
            .map(PyChunkedArray::into_inner)
            .collect());
    }
    let (batches, table) = object.extract::<PyChunkedArray>()?.into_inner();
    let DataType::Struct(fields) = table.data_type() else {
        return Err(refusal("expected a table, or a list of columns"));
    };
    let chunks =
        |at: usize| batches.iter().map(|batch| batch.as_struct().column(at).clone()).collect();
    Ok(fields.iter().enumerate().map(|(at, field)| (chunks(at), field.clone())).collect())
}

impl Columns for ArrowColumns {
    fn count(&self) -> usize {
        self.columns.len()
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn read(&self, column: usize, mut start: usize, mut out: &mut [f64]) {
        let Column { chunks, ends } = &self.columns[column];
        let first = ends.partition_point(|&end| end <= start);
        for (chunk, &end) in chunks[first..].iter().zip(&ends[first..]) {
            let Some(part) = out.split_off_mut(..out.len().min(end - start)) else { return };
            copy(&chunk.slice(start + chunk.len() - end, part.len()), part);
            start += part.len();
            if out.is_empty() {
                return;
            }
        }
    }
}

fn copy(array: &dyn Array, out: &mut [f64]) {
    let floats =
        arrow_cast::cast(array, &DataType::Float64).expect("numbers were checked on entry");
    out.copy_from_slice(floats.as_primitive::<Float64Type>().values());
    if let Some(nulls) = floats.nulls().filter(|nulls| nulls.null_count() > 0) {
        for (out, valid) in out.iter_mut().zip(nulls) {
            *out = if valid { *out } else { f64::NAN };
        }
    }
}

/// The columns end to end, with NaN for a null.
#[pyfunction]
fn stack(py: Python<'_>, columns: ArrowColumns) -> Bound<'_, PyArray1<f64>> {
    let mut values = vec![0.0; columns.count() * columns.rows];
    for (column, out) in values.chunks_exact_mut(columns.rows.max(1)).enumerate() {
        columns.read(column, 0, out);
    }
    PyArray1::from_vec(py, values)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(stack, module)?)
}
