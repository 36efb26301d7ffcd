"""Reading users' files: tables, datasets and models."""
