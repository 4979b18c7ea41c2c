"""Close the gap between a tour and its bound, with OR-Tools."""
