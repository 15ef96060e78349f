"""Benchmarks of `arbtree search`, and the maker of its meta-knowledge."""
