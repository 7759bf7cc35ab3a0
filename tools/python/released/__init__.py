"""What a release promises to keep. freeze.py records it; docs/compatibility.md has the rules."""
