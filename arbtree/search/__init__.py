"""Finding the best recipe within a budget: Grąbczewski and Jankowski's meta-search."""
