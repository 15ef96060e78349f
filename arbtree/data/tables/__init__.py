"""Tables to rows. Readers give cells, a profile of all cells decides the schema, and that encodes them."""
