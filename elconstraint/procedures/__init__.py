"""Constraints that take a series of fits: hard decisions, a certified gap and a loss budget."""
