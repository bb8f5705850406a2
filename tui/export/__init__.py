"""Tables as files: the formats, and writing them safely. Keys and commands give the same bytes."""
