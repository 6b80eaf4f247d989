"""Tables of evaluated rows: reading them as people save them, and the journal."""
