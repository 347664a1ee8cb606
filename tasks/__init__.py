"""What people ask of a model: ensembles, capacities, plots and stored results."""
