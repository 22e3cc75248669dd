//! Tree ensembles and their Shapley values.

use std::collections::BTreeMap;
use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyReadwriteArray3};
use pyo3::prelude::*;
use whyframe_trees::{self as trees, Background, Columns, Game, Players, Route, Values};

use crate::columns::ArrowColumns;
use crate::{refusal, runner};

/// `whyframe.models.trees.Tree`
#[derive(FromPyObject)]
struct Tree<'py> {
    left: PyReadonlyArray1<'py, i64>,
    right: PyReadonlyArray1<'py, i64>,
    input: PyReadonlyArray1<'py, i64>,
    threshold: PyReadonlyArray1<'py, f64>,
    missing_left: PyReadonlyArray1<'py, bool>,
    cover: PyReadonlyArray1<'py, f64>,
    value: PyReadonlyArray1<'py, f64>,
    output: usize,
    sets: BTreeMap<usize, Vec<u32>>,
}

/// `whyframe.models.trees.Input`
#[derive(FromPyObject)]
struct Input {
    column: usize,
    single: bool,
    missing: Option<(f64, f64)>,
}

#[pyclass(frozen, module = "whyframe._native")]
pub struct Ensemble(pub Arc<trees::Ensemble>);

#[pymethods]
impl Ensemble {
    #[new]
    #[pyo3(signature = (trees, inputs, columns, intercept, simd=None))]
    fn new(
        py: Python,
        mut trees: Vec<Tree>,
        inputs: Vec<Input>,
        columns: usize,
        intercept: Vec<f64>,
        simd: Option<&str>,
    ) -> PyResult<Self> {
        let level =
            trees::levels().into_iter().find(|&(name, _)| simd.is_none_or(|simd| simd == name));
        let (_, level) =
            level.ok_or_else(|| refusal("this processor lacks that instruction set"))?;
        let sets: Vec<Vec<_>> = trees
            .iter_mut()
            .map(|tree| std::mem::take(&mut tree.sets).into_iter().collect())
            .collect();
        let mut sources = Vec::new();
        for (tree, sets) in trees.iter().zip(&sets) {
            sources.push(trees::TreeSource {
                left: tree.left.as_slice()?,
                right: tree.right.as_slice()?,
                input: tree.input.as_slice()?,
                threshold: tree.threshold.as_slice()?,
                missing_left: tree.missing_left.as_slice()?,
                cover: tree.cover.as_slice()?,
                value: tree.value.as_slice()?,
                first_output: tree.output,
                sets,
            });
        }
        let input = |Input { column, single, missing }| trees::Input { column, single, missing };
        let inputs = inputs.into_iter().map(input).collect();
        let ensemble =
            py.detach(|| trees::Ensemble::new(&sources, inputs, columns, intercept, level));
        Ok(Self(Arc::new(ensemble.map_err(refusal)?)))
    }

    fn expectation(&self) -> Vec<f64> {
        self.0.expectation()
    }

    #[pyo3(signature = (columns, out, progress=None))]
    fn predict(
        &self,
        py: Python,
        columns: ArrowColumns,
        mut out: PyReadwriteArray2<f64>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let (out, work) = (out.as_slice_mut()?, columns.rows().saturating_mul(self.0.nodes()));
        runner::run(py, work, progress, |watch| self.0.predict(&columns, out, watch))
    }
}

#[derive(FromPyObject)]
enum Cube<'py> {
    Double(PyReadwriteArray3<'py, f64>),
    Single(PyReadwriteArray3<'py, f32>),
}

#[pyclass(frozen, module = "whyframe._native")]
pub struct TreeShap(pub trees::TreeShap);

#[pymethods]
impl TreeShap {
    #[new]
    #[pyo3(signature = (ensemble, players, outputs, background=None, interactions=false, tables=None, weights=None))]
    fn new(
        ensemble: &Bound<Ensemble>,
        players: (Vec<u32>, usize),
        outputs: Vec<usize>,
        background: Option<ArrowColumns>,
        interactions: bool,
        tables: Option<bool>,
        weights: Option<Vec<f64>>,
    ) -> PyResult<Self> {
        let (py, ensemble) = (ensemble.py(), ensemble.get());
        let route = tables
            .map_or(Route::Cheapest, |tables| if tables { Route::Tables } else { Route::Direct });
        let game = runner::detach(py, || {
            let players = Players::new(&ensemble.0, &players.0, players.1)?;
            let weighted = |rows| Background::new(&ensemble.0, &rows)?.weighted(weights);
            let background = background.map(weighted).transpose()?;
            Game::new(ensemble.0.clone(), players, background, &outputs, interactions)
        })?;
        Ok(Self(trees::TreeShap::new(game.map_err(refusal)?, route)))
    }

    fn pairs(&self) -> Vec<(u32, u32)> {
        self.0.game().pairs().to_vec()
    }

    #[pyo3(signature = (columns, values, predictions, weights=None, progress=None))]
    fn explain(
        &self,
        py: Python,
        columns: ArrowColumns,
        mut values: Cube,
        mut predictions: PyReadwriteArray2<f64>,
        weights: Option<PyReadonlyArray2<f64>>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let values = match &mut values {
            Cube::Double(cube) => Values::Double(cube.as_slice_mut()?),
            Cube::Single(cube) => Values::Single(cube.as_slice_mut()?),
        };
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let predictions = predictions.as_slice_mut()?;
        let work = columns.rows().saturating_mul(self.0.game().work());
        runner::run(py, work, progress, |watch| {
            self.0.explain(&columns, weights, values, predictions, watch)
        })
    }
}

#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    trees::levels().into_iter().map(|(name, _)| name).collect()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Ensemble>()?;
    module.add_class::<TreeShap>()?;
    module.add_function(wrap_pyfunction!(simd_levels, module)?)
}
