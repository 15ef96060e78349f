"""The rules by which a node merges its children."""
