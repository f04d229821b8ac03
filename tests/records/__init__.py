"""One record per op, and the rows of docs/differences.md. Importing a module registers them."""
