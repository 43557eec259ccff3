"""Plumbing that knows nothing of fairness: errors, blocks of rows, threads, linear algebra, files and text."""
