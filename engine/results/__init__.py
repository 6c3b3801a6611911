"""What a run of surveys found: the report, its renderings, and results stored with the sessions."""
