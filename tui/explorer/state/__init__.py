"""What the explorer knows and where the user is, with no widget in sight."""
