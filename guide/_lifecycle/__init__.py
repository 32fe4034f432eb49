"""From a delivery to a loaded worker: scan, decide, try, swap and unload."""
