"""From a graph to a `Model`: naming its nodes, folding unnamed ones away, and weighing the runs that stop."""
