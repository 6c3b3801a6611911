"""What a retry, a verdict, a failure, an outage and a flaky test are. SQL publishes these, and all else asks there."""
