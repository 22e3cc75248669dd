//! The direct route under the training covers: Shapley values as integrals of a tree's gradient.

pub(super) mod compile;
pub(super) mod lanes;
pub(super) mod one_row;
