"""The pictures that are drawn from a run's trials."""
