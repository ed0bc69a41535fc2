"""PlatformIO, Renode and OpenOCD: finding them, setting them up, running them."""
