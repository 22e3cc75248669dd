//! Means over whole tables, from what share of their rows passes the tests above each leaf.

use pyo3::prelude::*;

pub fn register(_module: &Bound<PyModule>) -> PyResult<()> {
    Ok(())
}
