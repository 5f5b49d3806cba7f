"""What all readers share: finding files, cutting them into blocks, and typing their cells."""
