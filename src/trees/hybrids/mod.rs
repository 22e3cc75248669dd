//! Any function of the margins of the hybrids of a row and a background.

mod formula;

pub use formula::{Binary, Formula, Given, Step, Unary};
