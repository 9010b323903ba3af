"""The HTTP service, the dashboard and the command line."""
