"""A module for each kind, named after it. Its `report` becomes the command of that name."""
