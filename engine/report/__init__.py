"""Reports: one renderer, in `assets`, behind the exported report, the index, the viewer and the server."""
