"""What runs a study many times: calibration, sensitivity, scenarios and comparison."""
