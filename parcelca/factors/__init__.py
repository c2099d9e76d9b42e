"""What drives change: neighbours, accessibility, suitability, zoning and demand."""
