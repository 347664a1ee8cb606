"""Plumbing: checks, arrays, files, threads and limits."""
