"""`make bench`: Tieout beside its peers, on seeded work, with their answers compared."""
