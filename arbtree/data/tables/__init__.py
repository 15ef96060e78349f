"""Tables to rows. A reader gives cells, a survey of them all settles a schema, and that encodes them."""
