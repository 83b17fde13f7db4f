"""The IRLS fit on numbers: its start, its diagnosis, and the statistics that describe it."""
