"""Emitted in place of operators that a route cannot take. Eager PyTorch and TorchScript keep the operator."""
