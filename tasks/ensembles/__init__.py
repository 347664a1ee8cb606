"""Numbered families of reservoirs."""
