"""Real Linux hosts on either side of the software NIC, for the demo, tests and benchmarks."""
