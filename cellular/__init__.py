"""The CLA-EC family: cells on a ring, each with its learning automata."""
