"""What LIME and tangents share: columns as numbers, distances, and the fit."""
