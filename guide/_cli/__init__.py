"""The `guide` command. Modules here import heavy things only inside the commands that need them."""
