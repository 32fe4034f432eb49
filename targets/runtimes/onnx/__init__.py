"""ONNX Runtime: its sessions, and graphs for them."""
