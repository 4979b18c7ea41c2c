"""The wire contract: the generated stubs, and their conversions in `codec`."""
