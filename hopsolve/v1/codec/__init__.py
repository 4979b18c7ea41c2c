"""Problems, options and results to and from their protobuf messages."""
