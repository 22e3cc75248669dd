"""What a column is, and how a table reaches a model. This package knows no model."""
