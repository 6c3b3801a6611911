"""The whole engine behind one object: `Store` for Python, and a server for coding agents."""
