"""What can be wrong in a training run. A module for each rule."""
