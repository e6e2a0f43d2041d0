"""`table clean`: finds the physical tables and views that nothing uses."""
