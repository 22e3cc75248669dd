//! Any function of the margins of the hybrids of a row and a background.

use numpy::{
    PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArray4, PyReadwriteArray2,
    PyReadwriteArray3,
};
use pyo3::prelude::*;
use whyframe_trees::hybrids::{
    self, Binary, Precision, Rows, Sampling, Setting, Statistics, Step, Unary,
};
use whyframe_trees::{Background, Game, Players, Response};

use crate::columns::ArrowColumns;
use crate::hashing::Lookup;
use crate::trees::Ensemble;
use crate::{refusal, runner};

/// `whyframe.models.formulas.Step`: an operation, its operands and its numbers.
type Described = (String, Vec<usize>, Vec<f64>);

fn step((operation, operands, numbers): Described) -> PyResult<Step> {
    Ok(match (operation.as_str(), &operands[..], &numbers[..]) {
        ("margin", [], &[at]) if at >= 0.0 => Step::Margin(at as usize),
        ("given", [], &[at]) if at >= 0.0 => Step::Given(at as usize),
        ("total", _, [constant, weights @ ..]) if weights.len() == operands.len() => {
            Step::Total(*constant, operands.iter().copied().zip(weights.iter().copied()).collect())
        }
        ("abs", &[x], []) => Step::Unary(Unary::Abs, x),
        ("exp", &[x], []) => Step::Unary(Unary::Exp, x),
        ("expm1", &[x], []) => Step::Unary(Unary::Expm1, x),
        ("log", &[x], []) => Step::Unary(Unary::Log, x),
        ("power", &[x], &[power]) => Step::Unary(Unary::Power(power), x),
        ("sigmoid", &[x], []) => Step::Unary(Unary::Sigmoid, x),
        ("softplus", &[x], []) => Step::Unary(Unary::Softplus, x),
        ("step", &[x], []) => Step::Unary(Unary::Step, x),
        ("divide", &[a, b], []) => Step::Binary(Binary::Divide, [a, b]),
        ("maximum", &[a, b], []) => Step::Binary(Binary::Maximum, [a, b]),
        ("minimum", &[a, b], []) => Step::Binary(Binary::Minimum, [a, b]),
        ("multiply", &[a, b], []) => Step::Binary(Binary::Multiply, [a, b]),
        ("where", &[test, a, b], []) => Step::Where([test, a, b]),
        ("interpolate", &[operand], points) => {
            let (xs, ys) = points.split_at(points.len() / 2);
            Step::Interpolate { operand, xs: xs.to_vec(), ys: ys.to_vec() }
        }
        _ => return Err(refusal(format!("a formula has a malformed step, '{operation}'"))),
    })
}

#[pyclass(frozen, module = "whyframe._native")]
struct Formula(hybrids::Formula);

#[pymethods]
impl Formula {
    #[new]
    fn new(steps: Vec<Described>, results: Vec<usize>, margins: usize) -> PyResult<Self> {
        let steps = steps.into_iter().map(step).collect::<PyResult<_>>()?;
        hybrids::Formula::new(steps, results, margins).map(Self).map_err(refusal)
    }

    fn evaluate(
        &self,
        py: Python,
        margins: PyReadonlyArray2<f64>,
        given: PyReadonlyArray2<f64>,
        mut out: PyReadwriteArray2<f64>,
    ) -> PyResult<()> {
        let (margins, given, out) = (margins.as_slice()?, given.as_slice()?, out.as_slice_mut()?);
        py.detach(|| self.0.evaluate(margins, given, out)).map_err(refusal)
    }
}

/// Encoded columns, and their terms as (rows, margins, players).
#[derive(FromPyObject)]
struct Encoded<'py>(ArrowColumns, PyReadonlyArray3<'py, f64>);

impl Encoded<'_> {
    fn rows(&self) -> PyResult<Rows<'_>> {
        Ok(Rows { columns: &self.0, terms: self.1.as_slice()? })
    }
}

/// Enumerates the coalitions of each row with each background row.
#[pyclass(frozen, module = "whyframe._native")]
struct Enumerator {
    game: Game,
    background_terms: Vec<f64>,
}

#[pymethods]
impl Enumerator {
    #[new]
    fn new(
        py: Python,
        ensemble: &Ensemble,
        margins: Vec<usize>,
        players: (Vec<u32>, usize),
        background: Encoded,
    ) -> PyResult<Self> {
        let Rows { columns, terms } = background.rows()?;
        if players.1 == 0 {
            return Err(refusal("a game needs players"));
        }
        let game = runner::detach(py, || {
            let players = Players::new(&ensemble.0, &players.0, players.1)?;
            let background = Background::new(&ensemble.0, columns)?;
            Game::new(ensemble.0.clone(), players, Some(background), &margins, false)
        })?;
        Ok(Self { game: game.map_err(refusal)?, background_terms: terms.to_vec() })
    }

    /// `out` has the shares, of which those that are solved become 0, and the values to add to.
    #[pyo3(signature = (rows, formula, most_players, out, progress=None))]
    fn explain(
        &self,
        py: Python,
        rows: Encoded,
        formula: (PyRef<Formula>, PyReadonlyArray2<f64>),
        most_players: usize,
        mut out: (PyReadwriteArray2<f64>, PyReadwriteArray3<f64>),
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let (background_terms, given) = (&self.background_terms, formula.1.as_slice()?);
        let job = Response { formula: &formula.0.0, given, background_terms, most_players };
        let (rows, shares, values) = (rows.rows()?, out.0.as_slice_mut()?, out.1.as_slice_mut()?);
        runner::run(py, usize::MAX, progress, |watch| {
            self.game.explain_response(rows, &job, shares, values, watch)
        })
    }
}

/// `whyframe.games.margin_game.Draws`
#[derive(FromPyObject)]
struct Draws<'py> {
    formula: PyRef<'py, Formula>,
    pairs: usize,
    seed: u64,
    given: PyReadonlyArray2<'py, f64>,
    shares: PyReadonlyArray2<'py, f64>,
    totals: PyReadonlyArray2<'py, f64>,
    controls: PyReadonlyArray3<'py, f64>,
}

/// Scores hybrids on bits.
#[pyclass(frozen, module = "whyframe._native")]
struct BitKernel(hybrids::MarginGame);

#[pymethods]
impl BitKernel {
    #[new]
    fn new(
        py: Python,
        ensemble: &Ensemble,
        margins: Vec<usize>,
        players: (Vec<Option<u32>>, usize),
        statistics: Vec<(usize, Lookup)>,
        background: (Encoded, PyReadonlyArray1<f64>),
        precise: bool,
    ) -> PyResult<Self> {
        let table = |(at, lookup): &(usize, Lookup)| {
            Ok(Statistics { first_column: *at, table: lookup.table()? })
        };
        let setting = Setting {
            ensemble: ensemble.0.clone(),
            margins: &margins,
            players: players.1,
            owners: &players.0,
            statistics: statistics.iter().map(table).collect::<PyResult<_>>()?,
            precision: if precise { Precision::Full } else { Precision::Sampling },
        };
        let (rows, weights) = (background.0.rows()?, background.1.as_slice()?);
        py.detach(|| hybrids::MarginGame::new(setting, rows, weights)).map(Self).map_err(refusal)
    }

    fn distances(&self) -> Vec<usize> {
        self.0.distances()
    }

    #[pyo3(signature = (rows, draws, values, errors, progress=None))]
    fn sample(
        &self,
        py: Python,
        rows: Encoded,
        draws: Draws,
        mut values: PyReadwriteArray3<f64>,
        mut errors: PyReadwriteArray3<f64>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let job = Sampling {
            formula: &draws.formula.0,
            pairs: draws.pairs,
            seed: draws.seed,
            given: draws.given.as_slice()?,
            shares: draws.shares.as_slice()?,
            totals: draws.totals.as_slice()?,
            controls: draws.controls.as_slice()?,
        };
        let (rows, out) = (rows.rows()?, (values.as_slice_mut()?, errors.as_slice_mut()?));
        runner::run(py, usize::MAX, progress, |watch| self.0.sample(rows, &job, out, watch))
    }

    /// `steps` has the spans, as (rows, orders, players, 2), and the number of steps.
    #[pyo3(signature = (rows, formula, steps, out, progress=None))]
    fn worths(
        &self,
        py: Python,
        rows: Encoded,
        formula: &Formula,
        steps: (PyReadonlyArray4<u32>, usize),
        mut out: PyReadwriteArray3<f64>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let steps = (steps.0.as_slice()?.as_chunks().0, steps.1);
        let (rows, out) = (rows.rows()?, out.as_slice_mut()?);
        runner::run(py, usize::MAX, progress, |watch| {
            self.0.worths(rows, &formula.0, steps, out, watch)
        })
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Formula>()?;
    module.add_class::<Enumerator>()?;
    module.add_class::<BitKernel>()
}
