"""Learning a fit, and applying it."""
