"""A workspace's stores in an S3 bucket, which several hosts share. Needs the `s3` extra."""
