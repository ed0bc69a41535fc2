"""The command line: a file for each command, and the only code that prints."""
