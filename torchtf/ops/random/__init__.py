"""Random numbers: where they come from, their distributions, and the two public families."""
