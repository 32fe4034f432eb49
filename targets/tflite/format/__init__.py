"""Reads a .tflite file from its bytes, with no runtime."""
