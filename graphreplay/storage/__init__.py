"""Tables become columns, key indexes, adjacency in both directions, and statistics."""
