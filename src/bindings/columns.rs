//! Arrow columns of any numeric type, chunked or sliced, read in place.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use numpy::PyArray1;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3_arrow::PyChunkedArray;
use whyframe_trees::Columns;

use crate::refusal;

struct Column {
    chunks: Vec<ArrayRef>,
    /// The row after each chunk.
    ends: Vec<usize>,
}

/// From a list of objects with `__arrow_c_stream__`, such as Polars Series, or from the `rows` of
/// a `FrameColumns`.
pub struct ArrowColumns {
    columns: Vec<Column>,
    /// In the place of `columns`.
    few_rows: Vec<Vec<Option<f64>>>,
    rows: usize,
}

impl<'py> FromPyObject<'_, 'py> for ArrowColumns {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if !object.is_instance_of::<PyList>() && object.hasattr(intern!(object.py(), "rows"))? {
            let few_rows: Vec<Vec<_>> = object.getattr(intern!(object.py(), "rows"))?.extract()?;
            if few_rows.iter().any(|row| row.len() != few_rows[0].len()) {
                return Err(refusal("the rows have different lengths"));
            }
            return Ok(Self { columns: Vec::new(), rows: few_rows.len(), few_rows });
        }
        let mut columns = Vec::new();
        for column in object.extract::<Vec<PyChunkedArray>>()? {
            let (chunks, field) = column.into_inner();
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
        Ok(Self { columns, few_rows: Vec::new(), rows })
    }
}

impl Columns for ArrowColumns {
    fn count(&self) -> usize {
        self.few_rows.first().map_or(self.columns.len(), Vec::len)
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn read(&self, column: usize, mut start: usize, mut out: &mut [f64]) {
        let Some(Column { chunks, ends }) = self.columns.get(column) else {
            let cells = self.few_rows[start..].iter().map(|row| row[column].unwrap_or(f64::NAN));
            return out.iter_mut().zip(cells).for_each(|(out, cell)| *out = cell);
        };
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
