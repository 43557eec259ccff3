"""From a declared problem to a verified answer: series of fits, verification and findings."""
