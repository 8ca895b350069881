"""Metrics, tables, pictures and pages."""
