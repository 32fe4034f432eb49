"""HTTP on loopback: thin adapters over the socket's methods. Imported only once it is on."""
