"""The reservoir paper's studies and figures."""
