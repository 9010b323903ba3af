"""Carries out a method's plan in this process, a generation or a window at a time."""
