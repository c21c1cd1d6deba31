"""Reading and checking pedigrees, and their parent groups."""
