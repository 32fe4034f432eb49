"""Config files, Chrome's flags and the command line, all feeding one model of the settings."""
