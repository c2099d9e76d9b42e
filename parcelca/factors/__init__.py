"""What several models share: classes, drivers, neighbours, roads and regressions."""
