"""Evaluations that `auto` makes beside its search, and the two ways of mixing them in."""
