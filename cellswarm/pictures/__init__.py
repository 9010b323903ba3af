"""The pictures of a run, each defined once for the dashboard, a report and a notebook."""
