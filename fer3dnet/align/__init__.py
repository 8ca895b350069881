"""Cleaning, landmarks, pose and dense correspondence."""
