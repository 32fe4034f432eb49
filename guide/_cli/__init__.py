"""The `guide` command.

A command is a function that `commands.py` lists. It returns its exit status, or None for 0. Help
loads every command's module, so these import heavy things only inside the functions that need them.
"""
