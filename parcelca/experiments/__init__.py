"""What runs a study many times: calibration and sensitivity analysis."""
