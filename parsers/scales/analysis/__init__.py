"""The statistics of a scale log, and the files that are made from its calibration."""
