"""What every Sink shares, whatever its format: its keys, columns, file names, splitting and compression."""
