"""The arbiter tree: its plan, its merge rules, and the routine that grows it."""
