"""Everything a person sees. It knows the model in `parsers.core`, and no file format."""
