"""Where the bytes are: folders, archives and S3."""
