"""What users call: minimize and maximize, ask and tell, jobs, and the client of a server."""
