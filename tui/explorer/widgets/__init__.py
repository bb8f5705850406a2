"""The parts of the explorer screen. They draw what they are given and talk by messages."""
