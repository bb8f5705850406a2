"""From one source's bytes to its records. Nothing here, and no reader, imports pandas."""
