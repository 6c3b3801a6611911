"""Playwright's reports and traces."""
