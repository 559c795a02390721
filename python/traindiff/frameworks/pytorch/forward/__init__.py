"""PyTorch's forward passes outside training."""
