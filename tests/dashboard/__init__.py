"""The dashboard and a report, in a real browser."""
