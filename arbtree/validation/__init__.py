"""What shards cost in accuracy, and what ranks buy in time."""
