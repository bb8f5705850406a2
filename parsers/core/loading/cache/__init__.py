"""What was read and worked out before, kept in the user's cache folder. Whatever goes wrong here is only a miss."""
