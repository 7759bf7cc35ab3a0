"""Eager mode. `ebb` exports what is public, and tensor.py makes most of it methods too."""
