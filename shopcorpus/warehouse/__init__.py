"""Storage: immutable Parquet files, the manifests that name them, and SQL over both."""
