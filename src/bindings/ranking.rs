//! Each row's leading contributions.

use numpy::{PyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use whyframe_games::ranking::{self, Direction};

use crate::{refusal, runner};

#[derive(FromPyObject)]
enum Matrix<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
}

type Ranked<'py> = (Bound<'py, PyArray1<u32>>, Bound<'py, PyArray1<f64>>);

#[pyfunction]
fn rank<'py>(
    py: Python<'py>,
    contributions: Matrix,
    top: usize,
    sign: i8,
) -> PyResult<Ranked<'py>> {
    fn of<T>(
        matrix: &PyReadonlyArray2<T>,
        top: usize,
        direction: Direction,
    ) -> PyResult<(Vec<u32>, Vec<f64>)>
    where
        T: numpy::Element + Copy + Into<f64> + Sync,
    {
        if !matrix.is_c_contiguous() {
            return Err(refusal("contributions must be stored player by player"));
        }
        let (values, rows) = (matrix.as_slice()?, matrix.shape()[1]);
        runner::detach(matrix.py(), || ranking::rank(values, rows, top, direction))
    }
    let direction = match sign {
        ..0 => Direction::Down,
        0 => Direction::Both,
        1.. => Direction::Up,
    };
    let (leaders, rests) = match contributions {
        Matrix::Double(matrix) => of(&matrix, top, direction)?,
        Matrix::Single(matrix) => of(&matrix, top, direction)?,
    };
    Ok((PyArray1::from_vec(py, leaders), PyArray1::from_vec(py, rests)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(rank, module)?)
}
