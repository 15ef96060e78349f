"""Steps that change rows before a learner sees them, and the rankings that choose attributes."""
