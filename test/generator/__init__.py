"""A seeded generator of tables and SQL statements. It reports crashes and functions that disagree."""
