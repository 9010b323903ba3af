"""All that knows of Ray: the connection, the actors, and what runs in them."""
