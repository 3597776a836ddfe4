"""From bytes to records and rows: archives, encodings, JSON, CSV, workbooks and Parquet."""
