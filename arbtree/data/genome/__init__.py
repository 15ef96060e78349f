"""Genomes and their annotations, as windows around every GT and AG."""
