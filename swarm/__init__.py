"""The PSO family: particles that follow their own best (LB) and the best of all (GB)."""
