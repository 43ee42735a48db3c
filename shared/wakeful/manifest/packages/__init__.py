"""A folder as a whole: starting one, loading it, checking it for secrets and packing it."""
