//! Means over whole tables, from what share of their rows passes the tests above each leaf.
