"""From the paths that a user names to streams of plain bytes."""
