"""Finding tensor-only functions in other people's TensorFlow code, and inputs for them."""
