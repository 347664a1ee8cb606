"""Runs a task over ensembles and grids, on cores or a cluster."""
