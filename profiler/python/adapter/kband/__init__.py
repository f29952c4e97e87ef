"""The thin end of kband in Python: it calls kernels, and reads the public suites."""
