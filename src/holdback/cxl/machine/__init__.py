"""What CXL is lowered to: a list of steps over the columns of a batch."""
