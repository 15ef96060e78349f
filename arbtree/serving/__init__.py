"""A trained model in a service: data in memory, single rows, and ONNX."""
