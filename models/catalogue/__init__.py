"""Finding a model by name or in a file, and what is known of it before it is built."""
