"""Azure at the HTTP level, for the demo, the tests and the benchmarks."""
