"""TensorFlow's ops, ND4J's distance reductions and Keras's metrics on plain PyTorch tensors."""
