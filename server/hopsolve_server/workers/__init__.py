"""Worker processes: the server's pool of them, and the code that runs inside one."""
