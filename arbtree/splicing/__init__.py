"""Splice sites: candidates and their windows, models of them, scanning a genome, and scoring variants."""
