//! Any function of the margins of the hybrids of a row and a background.

use numpy::{PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use whyframe_trees::hybrids::{self, Binary, Step, Unary};

use crate::refusal;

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

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Formula>()
}
