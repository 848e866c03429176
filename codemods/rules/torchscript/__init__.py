"""Python that TorchScript cannot script or trace."""
