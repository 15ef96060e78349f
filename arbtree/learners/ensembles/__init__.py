"""Models and recipes that join several classifiers."""
