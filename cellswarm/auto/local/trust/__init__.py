"""A trust-region descent on models that interpolate the archive. Most of its steps take one evaluation."""
