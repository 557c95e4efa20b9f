"""The ways in: one item, or many as a batch."""
