"""The public functions, one a file. Each takes paths or DataFrames, and returns a result.

A function lists its parameters, whose types are declared in `mixspec.options`, and passes them to
a job. It imports the job when it is called, so that the command line starts quickly.
"""
