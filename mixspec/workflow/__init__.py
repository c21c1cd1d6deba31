"""Several commands in a row: study files, the demo and replicated studies."""
