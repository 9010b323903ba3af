"""The parts of searches that are written in Python, as steps: `auto` and `correlated-cla-ec`."""
