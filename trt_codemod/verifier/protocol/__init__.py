"""The data that the parent process and the workers exchange. This package does not import torch."""
