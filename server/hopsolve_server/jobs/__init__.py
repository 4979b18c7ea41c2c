"""Durable jobs: their RPC handlers, their scheduler and their SQLite store."""
