"""What a command is pointed at: any input as shards, and a session by a part of its id."""
