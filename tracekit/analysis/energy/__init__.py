"""Energy: sensors, their integrals, and who used it."""
