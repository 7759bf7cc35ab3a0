"""Not for import as a package: see _redirect.py."""
