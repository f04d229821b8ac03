"""`tf.math`, `tf.bitwise`, casts and ranges."""
