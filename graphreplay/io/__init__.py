"""Users' files, frames and other libraries' graphs become a stored graph."""
