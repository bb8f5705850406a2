"""The declarations of the kernel views."""
