"""What stands between our kernels and numba: compiling, the disk cache, and raw memory."""
