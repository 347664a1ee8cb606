"""Folders that keep finished work, and what tells one job from another."""
