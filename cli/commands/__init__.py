"""One module per command. Each has a `run` function, whose signature and docstring are the command, and a `PANEL`.

Every module here is imported for `--help`, so heavy imports belong inside `run`.
"""
