"""A run's folder, and how a run is taken up from it."""
