"""Users' tables in, long frames out."""
