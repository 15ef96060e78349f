"""Splice sites: candidates and their windows, models of them, scanning a genome, and scoring variants."""

from arbtree.splicing import model as model  # the codec must know its types before a file is opened
