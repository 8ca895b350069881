# Simulated people mixed from several head models, on all kinds of sensor. See docs/simulation.md.
_target_: fer3dnet.datasets.population.Population
sources: [makehuman, gnm]  # Add a head model by its file.
simulated_subjects: 500  # For each pair of sources.
population_seed: 0
neutral: true
complete_subjects: false
only: null
