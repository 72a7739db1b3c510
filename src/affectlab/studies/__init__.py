"""Studies: many recipes on the same rows, as the tables and figures of a paper."""
