"""Simulated datasets, written in the real formats."""
