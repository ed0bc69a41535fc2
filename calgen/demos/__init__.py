"""The examples that ship with calgen."""
