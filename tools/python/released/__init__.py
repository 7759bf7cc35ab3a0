"""What a release promises to keep. docs/compatibility.md has the rules, and freeze.py records it."""
