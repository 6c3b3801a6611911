"""Sessions as tables: finding, reading, redacting and packing them."""
