"""One module for each input, with its columns and the steps that read it."""
