"""Readers for each way in which Paddle and Paddle-Lite store a program."""
