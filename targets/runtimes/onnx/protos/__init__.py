"""The parts of an ONNX file. The `_pb2` files are generated: see docs/architecture.md."""
