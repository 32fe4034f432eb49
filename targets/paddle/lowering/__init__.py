"""Turns a Paddle program into an ONNX graph."""
