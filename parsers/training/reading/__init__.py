"""What the readers of this room share."""
