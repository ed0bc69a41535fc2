"""Float model in, integer program out: proved free of overflow and checked against its budget."""
