"""The classical baseline of Li et al.: 2D and 3D descriptors at landmarks, and SVMs."""
