"""The back end for rows in memory: labels as codes, sums by code, and values by `take`."""
