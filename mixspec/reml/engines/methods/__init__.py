"""Each engine as a whole: what it supports, what it would cost, and how it runs a job."""
