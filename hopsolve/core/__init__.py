"""The types that every layer shares: options, results, the solve context and `Search`."""
