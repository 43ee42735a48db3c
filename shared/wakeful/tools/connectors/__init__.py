"""One module or folder for each connector. `manifest.tools.connectors.CONNECTORS` lists them."""
