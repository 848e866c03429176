"""What PyTorch's operators and layers return."""
