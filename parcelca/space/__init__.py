"""Cell spaces: parcels and grids behind one interface, and the neighbourhoods on them."""
