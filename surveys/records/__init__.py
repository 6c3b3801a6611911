"""Records: what was captured, each piece knowing where it came from, and the evidence made of them."""
