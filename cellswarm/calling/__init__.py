"""Calling users' code. A child process starts anew after each crash, so nothing here imports numba or pydantic."""
