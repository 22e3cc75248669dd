//! Universal Binary JSON to Python values, with typed arrays as NumPy arrays.

use numpy::{Element, PyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

/// Far above any model's nesting, and far below what the stack can hold.
const MAX_DEPTH: usize = 64;

fn damage(fault: &'static str) -> PyErr {
    PyValueError::new_err(fault)
}

struct Reader<'a, 'py> {
    py: Python<'py>,
    rest: &'a [u8],
}

impl<'a, 'py> Reader<'a, 'py> {
    fn take(&mut self, count: usize) -> PyResult<&'a [u8]> {
        self.rest.split_off(..count).ok_or_else(|| damage("the data ends early"))
    }

    fn bytes<const N: usize>(&mut self) -> PyResult<[u8; N]> {
        Ok(self.take(N)?.try_into()?)
    }

    /// Passes over `marker` if it comes next.
    fn skip(&mut self, marker: u8) -> bool {
        self.rest.strip_prefix(&[marker]).map(|rest| self.rest = rest).is_some()
    }

    fn integer(&mut self) -> PyResult<i64> {
        Ok(match self.bytes()? {
            [b'i'] => i8::from_be_bytes(self.bytes()?).into(),
            [b'U'] => u8::from_be_bytes(self.bytes()?).into(),
            [b'I'] => i16::from_be_bytes(self.bytes()?).into(),
            [b'l'] => i32::from_be_bytes(self.bytes()?).into(),
            [b'L'] => i64::from_be_bytes(self.bytes()?),
            _ => return Err(damage("a marker is unknown")),
        })
    }

    fn length(&mut self) -> PyResult<usize> {
        usize::try_from(self.integer()?).map_err(|_| damage("a length is negative"))
    }

    fn text(&mut self) -> PyResult<&'a str> {
        let length = self.length()?;
        str::from_utf8(self.take(length)?).map_err(|_| damage("some text is not UTF-8"))
    }

    fn value(&mut self, depth: usize) -> PyResult<Bound<'py, PyAny>> {
        let (py, whole) = (self.py, self.rest);
        match self.bytes()? {
            _ if depth > MAX_DEPTH => Err(damage("the data is nested too deeply")),
            [b'{'] => self.object(depth + 1),
            [b'['] if self.skip(b'$') => self.typed_array(),
            [b'['] => self.list(depth + 1),
            [b'S'] => self.text()?.into_bound_py_any(py),
            [b'Z'] => Ok(py.None().into_bound(py)),
            [truth @ (b'T' | b'F')] => (truth == b'T').into_bound_py_any(py),
            [b'd'] => f32::from_be_bytes(self.bytes()?).into_bound_py_any(py),
            [b'D'] => f64::from_be_bytes(self.bytes()?).into_bound_py_any(py),
            _ => {
                self.rest = whole;
                self.integer()?.into_bound_py_any(py)
            }
        }
    }

    fn object(&mut self, depth: usize) -> PyResult<Bound<'py, PyAny>> {
        let members = PyDict::new(self.py);
        while !self.skip(b'}') {
            members.set_item(self.text()?, self.value(depth)?)?;
        }
        Ok(members.into_any())
    }

    /// Every item takes a byte or more, so a false count meets the end of the data.
    fn list(&mut self, depth: usize) -> PyResult<Bound<'py, PyAny>> {
        let items = PyList::empty(self.py);
        let count = self.skip(b'#').then(|| self.length()).transpose()?;
        while count.map_or_else(|| !self.skip(b']'), |count| items.len() < count) {
            items.append(self.value(depth)?)?;
        }
        Ok(items.into_any())
    }

    fn typed_array(&mut self) -> PyResult<Bound<'py, PyAny>> {
        match &self.bytes()? {
            b"i#" => self.numbers(i8::from_be_bytes),
            b"U#" => self.numbers(u8::from_be_bytes),
            b"I#" => self.numbers(i16::from_be_bytes),
            b"l#" => self.numbers(i32::from_be_bytes),
            b"L#" => self.numbers(i64::from_be_bytes),
            b"d#" => self.numbers(f32::from_be_bytes),
            b"D#" => self.numbers(f64::from_be_bytes),
            _ => Err(damage("an array's type is unknown")),
        }
    }

    fn numbers<T: Element, const N: usize>(
        &mut self,
        decode: impl Fn([u8; N]) -> T,
    ) -> PyResult<Bound<'py, PyAny>> {
        let size = self.length()?.saturating_mul(N);
        let numbers = self.take(size)?.as_chunks().0.iter().map(|&bytes| decode(bytes));
        Ok(PyArray1::from_iter(self.py, numbers).into_any())
    }
}

/// Raises `ValueError` unless `data` is exactly one value.
#[pyfunction]
fn read_ubjson<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let mut reader = Reader { py, rest: data };
    let value = reader.value(0)?;
    if reader.rest.is_empty() { Ok(value) } else { Err(damage("the data goes on after its end")) }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_ubjson, module)?)
}
