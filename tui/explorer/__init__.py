"""The explorer: the Textual application, and its terminal."""
