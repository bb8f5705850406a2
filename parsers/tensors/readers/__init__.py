"""A module for each container, and what they share. A container only says where its tensors lie."""
