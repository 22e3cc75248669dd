//! Partial dependence and permutation of tree ensembles.

use std::sync::Arc;

use numpy::{
    PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyReadwriteArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use whyframe_trees::{self as trees, Change};

use crate::columns::ArrowColumns;
use crate::trees::Ensemble;
use crate::{refusal, runner};

#[pyclass(frozen, module = "whyframe._native")]
struct Binned {
    ensemble: Arc<trees::Ensemble>,
    table: trees::Binned,
}

#[pymethods]
impl Binned {
    #[new]
    fn new(py: Python, ensemble: &Ensemble, parts: &Bound<PyAny>) -> PyResult<Self> {
        let mut table = trees::Binned::default();
        for part in parts.try_iter()? {
            let columns: ArrowColumns = part?.extract()?;
            runner::detach(py, || table.extend(&ensemble.0, &columns))?.map_err(refusal)?;
        }
        Ok(Self { ensemble: ensemble.0.clone(), table })
    }

    fn predict(
        &self,
        py: Python,
        columns: Vec<usize>,
        donors: &Self,
        picks: PyReadonlyArray2<u32>,
        mut out: PyReadwriteArray3<f64>,
    ) -> PyResult<()> {
        let change = self.change(&columns, donors)?;
        let picks: Vec<_> = picks.as_slice()?.chunks_exact(picks.shape()[1].max(1)).collect();
        let (out, work) = (out.as_slice_mut()?, self.work().saturating_mul(picks.len()));
        runner::run(py, work, None, |watch| change.predict(&self.table, &picks, out, watch))
    }

    fn sum(
        &self,
        py: Python,
        columns: Vec<usize>,
        donors: &Self,
        weights: Option<PyReadonlyArray1<f64>>,
        mut out: PyReadwriteArray2<f64>,
    ) -> PyResult<()> {
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let (change, out) = (self.change(&columns, donors)?, out.as_slice_mut()?);
        let work = self.work().saturating_add(donors.work());
        runner::run(py, work, None, |watch| change.sum(&self.table, weights, out, watch))
    }
}

impl Binned {
    fn change<'a>(&'a self, columns: &[usize], donors: &'a Self) -> PyResult<Change<'a>> {
        if !Arc::ptr_eq(&self.ensemble, &donors.ensemble) {
            return Err(refusal("the donors were binned for another model"));
        }
        Ok(Change::new(&self.ensemble, columns, &donors.table))
    }

    fn work(&self) -> usize {
        self.table.rows().saturating_mul(self.ensemble.nodes())
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Binned>()
}
