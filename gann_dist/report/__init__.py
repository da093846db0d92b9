"""Figures and the HTML page, drawn from stored results alone."""

# Marks a page as ours, and so as safe to replace.
GENERATOR = '<meta name="generator" content="gann-dist">'
