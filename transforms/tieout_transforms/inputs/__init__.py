"""A period's rows, from typed tables to the book that the arithmetic works on."""
