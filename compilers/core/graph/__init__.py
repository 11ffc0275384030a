"""Values that depend on chance: tables over variables, paths, merging, and the events of a run."""
