"""Open a page in headless Chromium."""

import os
import shutil

OFFLINE_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def build_chromium_command(page, *flags):
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # the sandbox does not start as root
    return [
        shutil.which("chromium"),
        *OFFLINE_FLAGS.split(),
        *(["--no-sandbox"] if is_root else []),
        f"--user-data-dir={page}.profile",
        *flags,
        page.as_uri(),
    ]
