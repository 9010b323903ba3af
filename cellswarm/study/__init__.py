"""Studies: one job, a grid over its settings, and many seeds. docs/studies.md describes the file."""
