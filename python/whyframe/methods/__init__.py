"""One module for each way of explaining."""
