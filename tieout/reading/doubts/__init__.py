"""The questions put to a file. Each returns problems, and none changes a row or a figure."""
