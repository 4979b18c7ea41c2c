"""Divide a solve between the spin network and the Potts network."""
