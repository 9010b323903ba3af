"""Reading the files that a job names, and writing ours safely."""
