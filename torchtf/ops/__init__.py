"""TensorFlow's functions, one topic a file. The namespace modules export them."""
