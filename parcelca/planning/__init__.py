"""What a planner decides: how much land changes, and where it may."""
