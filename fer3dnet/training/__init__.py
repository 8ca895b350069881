"""From datasets and parts to a trained, stored network."""
