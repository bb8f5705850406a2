"""What the keys do. Each command is a function of the explorer's screen; screens/keys.py binds them."""
