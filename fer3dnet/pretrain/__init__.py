"""Training the two networks of registration, on simulated scans."""
