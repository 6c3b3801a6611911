"""One reader per kind of capture. `session.read_session` calls them all."""
