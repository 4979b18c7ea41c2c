"""The package version. Dask workers must have the same one as their client."""

VERSION = "0.2.0"
