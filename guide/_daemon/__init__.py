"""The daemon process: its claim on a home, the calls that it answers, and its main loop."""
