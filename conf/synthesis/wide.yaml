# New identities and ways of acting. Each standard deviation is in units of the training subjects' own.
_target_: fer3dnet.synthesis.wide.WideMixing
vertices: ${size.vertices}  # P, the template's size.
identity: 1.0  # That of the identities.
own_acting: 0.5  # How much is kept of one subject's way of acting the emotion.
any_acting: 0.85  # That of a blend of everyone's ways of acting any emotion.
weakest_mm: 1.0  # Expressions are weakened until, on average, they move the skin this far,
strongest: 1.4  # and strengthened up to this factor.
regional: 0.3  # The share of each blend that differs from one part of the face to another.
