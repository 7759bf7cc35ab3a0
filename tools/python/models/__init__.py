"""The models that the demo, the tests and the benchmark run, and inputs for them."""
