//! From Arrow text, plain or dictionary-encoded, to a model's codes.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{ArrowError, DataType};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3_arrow::PyChunkedArray;

use crate::refusal;

#[pyclass(frozen, module = "whyframe._native")]
struct Codebook {
    codes: HashMap<String, f64, foldhash::fast::RandomState>,
    unseen: f64,
    null: f64,
}

#[pymethods]
impl Codebook {
    #[new]
    fn new(
        codes: HashMap<String, f64, foldhash::fast::RandomState>,
        unseen: f64,
        null: f64,
    ) -> Self {
        Self { codes, unseen, null }
    }

    fn encode<'py>(
        &self,
        py: Python<'py>,
        column: PyChunkedArray,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (chunks, _) = column.into_inner();
        let mut codes = Vec::with_capacity(chunks.iter().map(Array::len).sum());
        py.detach(|| chunks.iter().try_for_each(|chunk| self.extend(chunk, &mut codes)))
            .map_err(refusal)?;
        Ok(PyArray1::from_vec(py, codes))
    }
}

impl Codebook {
    fn extend(&self, chunk: &ArrayRef, codes: &mut Vec<f64>) -> Result<(), ArrowError> {
        if let Some(dictionary) = chunk.as_any_dictionary_opt() {
            let mut of_key = Vec::new();
            self.extend(dictionary.values(), &mut of_key)?;
            if of_key.is_empty() {
                codes.resize(codes.len() + chunk.len(), self.null);
            } else {
                let keys = dictionary.normalized_keys().into_iter().enumerate();
                codes.extend(
                    keys.map(|(row, key)| if chunk.is_null(row) { self.null } else { of_key[key] }),
                );
            }
            return Ok(());
        }
        let code = |label: &str| self.codes.get(label).copied().unwrap_or(self.unseen);
        let labels = arrow_cast::cast(chunk, &DataType::Utf8View)?;
        codes.extend(labels.as_string_view().iter().map(|label| label.map_or(self.null, code)));
        Ok(())
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Codebook>()
}
