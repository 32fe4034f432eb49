"""Turns a Paddle program into an ONNX graph. Importing its modules imports onnx, which is slow."""
