"""Networks, as layer tables."""
