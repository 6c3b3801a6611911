"""Running things: surveys, SQL, live checks, insights and reports."""
