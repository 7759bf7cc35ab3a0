"""Ebb beside its peers. bench.py is the way in, and docs/benchmarks.md has the method."""
