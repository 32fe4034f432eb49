"""Paddle's messages, and ONNX's. The `_pb2` files are generated: see docs/architecture.md."""
