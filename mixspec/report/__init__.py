"""The report of a study: one page of HTML, made from the results of its steps."""
