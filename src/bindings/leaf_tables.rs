//! Means over whole tables, from what share of their rows passes the tests above each leaf.

use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use whyframe_trees::{Game, Players, leaf_tables};

use crate::columns::ArrowColumns;
use crate::trees::Ensemble;
use crate::{refusal, runner};

/// An output's place, two players, and the variances of their interaction and joint effect.
type Strength = (usize, usize, usize, f64, f64);

#[pyclass(frozen, module = "whyframe._native")]
struct LeafTables(Arc<leaf_tables::LeafTables>);

#[pymethods]
impl LeafTables {
    /// None if the trees are too deep or too many.
    #[staticmethod]
    fn of(
        py: Python,
        ensemble: &Ensemble,
        players: (Vec<u32>, usize),
        outputs: Vec<usize>,
    ) -> PyResult<Option<Self>> {
        let tables = runner::detach(py, || {
            let players = Players::new(&ensemble.0, &players.0, players.1)?;
            Game::new(ensemble.0.clone(), players, None, &outputs, false)
                .map(leaf_tables::LeafTables::new)
        })?;
        Ok(tables.map_err(refusal)?.map(|tables| Self(Arc::new(tables))))
    }

    fn tally(&self) -> Tally {
        Tally { tables: self.0.clone(), tally: leaf_tables::Tally::default() }
    }
}

#[pyclass(module = "whyframe._native")]
struct Tally {
    tables: Arc<leaf_tables::LeafTables>,
    tally: leaf_tables::Tally,
}

#[pymethods]
impl Tally {
    fn add(
        &mut self,
        py: Python,
        columns: ArrowColumns,
        weights: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<()> {
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        runner::detach(py, || self.tables.add(&mut self.tally, &columns, weights))?.map_err(refusal)
    }

    fn settle(&mut self, py: Python) -> PyResult<()> {
        runner::run(py, usize::MAX, None, |watch| self.tables.settle(&mut self.tally, watch))
    }

    /// The values, output by output, and the mean margins before and after.
    fn shift(&self, py: Python, after: &Self) -> PyResult<(Vec<f64>, [Vec<f64>; 2])> {
        if !Arc::ptr_eq(&self.tables, &after.tables) {
            return Err(refusal("the rows were tallied for another model"));
        }
        let shift = runner::run(py, usize::MAX, None, |watch| {
            self.tables.shift(&self.tally, &after.tally, watch)
        })?;
        Ok((shift.values, shift.means))
    }

    #[pyo3(signature = (wanted, progress=None))]
    fn strengths(
        &self,
        py: Python,
        wanted: Vec<bool>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Strength>> {
        let found = runner::run(py, usize::MAX, progress, |watch| {
            self.tables.strengths(&self.tally, &wanted, watch)
        })?;
        Ok(found.iter().map(|s| (s.output, s.pair.0, s.pair.1, s.interaction, s.joint)).collect())
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<LeafTables>()?;
    module.add_class::<Tally>()
}
