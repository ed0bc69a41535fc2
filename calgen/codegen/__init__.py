"""An integer program and a board in, source files out."""
