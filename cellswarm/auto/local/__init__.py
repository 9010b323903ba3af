"""Local searches over the real genes, by finite differences."""
