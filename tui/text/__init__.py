"""Values and users' text, made fit for a terminal."""
