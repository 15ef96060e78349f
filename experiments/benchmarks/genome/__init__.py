"""Benchmarks on human chromosome 19."""
