"""The explorer and its dialogs."""
