"""Surfaces to depth, azimuth and elevation images."""
