//! Shapley values from the worth of coalitions: enumeration and sampling.
