"""Numbers, labels and dates from the cells of a table, and checks on them."""
