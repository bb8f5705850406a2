"""The kit for writing a format. Nothing here, and no reader, imports pandas."""
