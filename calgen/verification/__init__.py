"""Hardware-in-the-loop checks and their results."""
