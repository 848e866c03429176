"""Rules for attention, as a function and inside PyTorch's layers."""
