"""Reads a session directory that is still being written, by the same rules as a finished one.

Live checks read through this, and know no format themselves. Only Trailblaze writes such a directory.
"""
