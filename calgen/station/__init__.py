"""The calibration line: instruments, acquisition, lots, uncertainty and records."""
