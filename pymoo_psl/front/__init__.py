"""The front under construction: nodes, checked links, merging and pruning."""
