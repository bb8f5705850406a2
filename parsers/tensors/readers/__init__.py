"""A module or a package for each format. A reader only says where in a file its tensors lie."""
