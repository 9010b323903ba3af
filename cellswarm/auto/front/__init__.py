"""`auto` with several objectives: local models, blind variation, and the search for one objective toward the ends."""
