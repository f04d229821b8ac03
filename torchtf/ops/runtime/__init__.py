"""Variables, gradients, control flow, structures, assertions and scopes."""
