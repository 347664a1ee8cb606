"""Devices: placement, noise, experiments and export."""
