"""What a run found and what it paid for, as plain data. Nothing here loads numba."""
