"""The merge gate: whether a build's failures are its own, judged by what the base branch has shown."""
