"""Files in, named numeric columns out; and the set points and runs among the rows."""
