//! The cheapest change to a row that takes its margins to a goal.

use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use whyframe_trees::Columns;
use whyframe_trees::counterfactual::{self as kernel, Bend, Goal, Limits, Rows};

use crate::columns::ArrowColumns;
use crate::trees::Ensemble;
use crate::{refusal, runner};

/// `whyframe.games.clauses.Summand`
#[derive(FromPyObject)]
struct Term {
    weights: Vec<f64>,
    offset: f64,
    bends: Vec<(String, Vec<f64>)>,
}

impl Term {
    fn read(self) -> PyResult<kernel::Term> {
        let bend = |(name, numbers): &(String, Vec<f64>)| match (name.as_str(), &numbers[..]) {
            ("total", &[intercept, slope]) => Ok(Bend::Line(slope, intercept)),
            ("sigmoid", []) => Ok(Bend::Sigmoid),
            ("logit", []) => Ok(Bend::Logit),
            ("exp", []) => Ok(Bend::Exp),
            ("interpolate", _) => {
                let (xs, ys) = numbers.split_at(numbers.len() / 2);
                Ok(Bend::Points(xs.iter().copied().zip(ys.iter().copied()).collect()))
            }
            _ => Err(refusal(format!("a term cannot take this '{name}'"))),
        };
        let bends = self.bends.iter().map(bend).collect::<PyResult<_>>()?;
        Ok(kernel::Term { weights: self.weights, offset: self.offset, bends })
    }
}

type Numbers<'py> = Bound<'py, PyArray1<i64>>;

#[pyclass(frozen, module = "whyframe._native")]
struct Recourse {
    kernel: kernel::Recourse,
    nodes: usize,
}

#[pymethods]
impl Recourse {
    #[new]
    fn new(
        py: Python,
        ensemble: &Ensemble,
        owners: Vec<usize>,
        counts: Vec<usize>,
        moves: ArrowColumns,
    ) -> PyResult<Self> {
        let kernel =
            py.detach(|| kernel::Recourse::new(ensemble.0.clone(), &owners, &counts, &moves));
        Ok(Self { kernel: kernel.map_err(refusal)?, nodes: ensemble.0.nodes() })
    }

    /// Returns six numbers for each change (its row, plan, lever, move, and first and last working
    /// moves), and two for each row (its plans, and its proved searches).
    #[expect(clippy::too_many_arguments)]
    fn solve<'py>(
        &self,
        py: Python<'py>,
        columns: ArrowColumns,
        margins: PyReadonlyArray2<f64>,
        costs: PyReadonlyArray2<f64>,
        clauses: Vec<(Vec<Term>, f64)>,
        limits: (usize, usize, usize),
        room: f64,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<(Numbers<'py>, Numbers<'py>)> {
        let read = |(terms, bound): (Vec<Term>, f64)| {
            Ok((terms.into_iter().map(Term::read).collect::<PyResult<_>>()?, bound))
        };
        let goal = Goal::new(clauses.into_iter().map(read).collect::<PyResult<_>>()?);
        let (goal, (changes, plans, boxes)) = (goal.map_err(refusal)?, limits);
        let rows =
            Rows { columns: &columns, margins: margins.as_slice()?, costs: costs.as_slice()? };
        let work =
            [self.nodes, plans, boxes].into_iter().fold(columns.rows(), usize::saturating_mul);
        let answers = runner::run(py, work, progress, |watch| {
            self.kernel.solve(&rows, &goal, Limits { changes, plans, boxes }, room, watch)
        })?;
        let (mut lines, mut counts) = (Vec::new(), Vec::new());
        for (row, answer) in answers.iter().enumerate() {
            counts.extend([answer.plans.len() as i64, answer.proved as i64]);
            for (plan, changes) in answer.plans.iter().enumerate() {
                for change in changes {
                    let line = [row, plan, change.lever, change.to, change.works.0, change.works.1];
                    lines.extend(line.map(|number| number as i64));
                }
            }
        }
        Ok((PyArray1::from_vec(py, lines), PyArray1::from_vec(py, counts)))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Recourse>()
}
