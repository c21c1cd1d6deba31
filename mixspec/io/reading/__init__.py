"""Tables from files, workbooks and DataFrames."""
