"""The passage embedder's messages. The `_pb2` files are generated: see docs/architecture.md."""
