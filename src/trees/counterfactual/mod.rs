//! The cheapest change to a row that takes its margin past a goal.
