"""Model components, registered by `mmdds.plugin`."""
