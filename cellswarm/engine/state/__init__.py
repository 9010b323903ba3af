"""What a run is, whoever drives it: its plan, its known trials, its search and its tally."""
