"""Text files of rows and columns, with their numbers and times."""
