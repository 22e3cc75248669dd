//! Weighted fits that imitate a model near one row.
