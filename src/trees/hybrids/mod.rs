//! Any function of the margins of the hybrids of a row and a background.
