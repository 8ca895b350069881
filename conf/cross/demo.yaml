# Other simulated people, on a rougher scanner, in Bosphorus's layout.
kind: bosphorus
simulated_subjects: 30
