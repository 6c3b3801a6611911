"""JUnit XML, in the dialects that test runners write."""
