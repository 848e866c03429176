"""The routes to TensorRT, one module for each frontend."""
