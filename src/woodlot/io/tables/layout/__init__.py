"""Finding the header and the data among a file's rows, and a model's columns among its columns."""
