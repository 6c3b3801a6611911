"""`survey --waypoints`: which screens a batch reached, and how near it came to the others."""
