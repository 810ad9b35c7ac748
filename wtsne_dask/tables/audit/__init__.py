"""What a user should know of a table: its columns, and what looks wrong in it."""
