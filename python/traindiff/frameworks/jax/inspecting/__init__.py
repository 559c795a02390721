"""What `traindiff compare` sees of JAX, and the values that it puts in."""
