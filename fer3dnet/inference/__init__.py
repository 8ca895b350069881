"""The checkpoint format and the predictor."""
