"""What runs in the server's child processes, a module per role. The server itself loads neither numba nor Ray."""
