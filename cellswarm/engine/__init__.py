"""Runs a method on a problem: in this process or on Ray, unbroken or resumed, with one answer."""
