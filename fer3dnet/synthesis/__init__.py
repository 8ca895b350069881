"""Bending energy, trio selection and mixing."""
