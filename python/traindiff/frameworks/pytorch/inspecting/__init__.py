"""What `traindiff compare` sees of PyTorch, and the values that it puts in."""
