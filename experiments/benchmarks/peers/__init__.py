"""The libraries that arbtree is compared with."""
