"""The case study and the figures of Chan and Stolfo's paper."""
