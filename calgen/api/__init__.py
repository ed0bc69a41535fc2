"""The verbs of the command line, as functions. `calgen` exports them."""
