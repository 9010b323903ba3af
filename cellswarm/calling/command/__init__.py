"""Calling an external program: its input, its run, and what it printed or wrote."""
