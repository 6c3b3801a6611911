"""A session as a survey sees it: its collections, its phases, and what it may not have seen."""
