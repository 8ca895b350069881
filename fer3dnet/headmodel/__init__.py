"""The embedded head model and the template that is made from it."""
